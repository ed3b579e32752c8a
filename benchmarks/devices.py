"""Time each neural model's training step on the CPU and on a GPU. Run on an idle machine."""

import argparse
from itertools import product

from itsframe import UsageError
from itsframe.config import resolve
from itsframe.harness.environment import hardware
from itsframe.registry import installed
from itsframe.training.runtime import choose_device, runtime
from timing import CPU, prepared, side_by_side, training_step

STEPS_TO_RECORD = 4


def neural_models():
    names = installed().names("model")
    return [n for n in names if "no_gradient" not in installed().find("model", n).record.traits]


def warm_step(series, device, replay, **settings):
    classifier, store = prepared(series, device, **settings)
    classifier.model.replayable &= replay
    step = training_step(classifier, store)
    for _ in range(STEPS_TO_RECORD if replay else 1):
        step()
    return step


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--threads", type=int, default=1, help="of the CPU")
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[32, 512])
    parser.add_argument("--models", nargs="+", default=neural_models(), choices=neural_models())
    arguments = parser.parse_args()
    try:
        device = choose_device(arguments.device)
    except UsageError as error:
        parser.error(str(error))
    config = resolve({"threads": arguments.threads, "dataset": {"series": 2048}})
    series = config.choices["dataset"].build().read()
    with runtime(config.settings, device):
        print(hardware(device))
        heads = "Model", "Batch", "cpu, ms", f"{device}, ms", "Times faster", "Not replayed, ms"
        print("| " + " | ".join(heads) + " |\n" + "|---" * len(heads) + "|")
        for model, size in product(arguments.models, arguments.batch_sizes):
            steps = [
                warm_step(series, where, replay, model=model, batch_size=size)
                for where, replay in [(CPU, False), (device, True), (device, False)]
            ]
            cpu, gpu, launched = side_by_side(steps, device, rounds=3, seconds=0.25)
            figures = " | ".join(f"{each:.1f}" for each in (cpu, gpu, cpu / gpu, launched))
            print(f"| `{model}` | {size} | {figures} |")


if __name__ == "__main__":
    main()
