"""Time each neural model's training step on the CPU and on a GPU. Run on an idle machine."""

import argparse

from itsframe import UsageError
from itsframe.config import resolve
from itsframe.harness.environment import hardware
from itsframe.registry import installed
from itsframe.training.runtime import choose_device, runtime
from timing import CPU, prepared, side_by_side, training_step


def neural_models():
    names = installed().names("model")
    return [n for n in names if "no_gradient" not in installed().find("model", n).record.traits]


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
        print(f"| Model | Batch | cpu, ms | {device}, ms | Times faster |\n" + "|---" * 5 + "|")
        for model in arguments.models:
            for size in arguments.batch_sizes:
                steps = [
                    training_step(*prepared(series, where, model=model, batch_size=size))
                    for where in (CPU, device)
                ]
                slow, fast = side_by_side(steps, device, rounds=5)
                print(f"| `{model}` | {size} | {slow:.1f} | {fast:.1f} | {slow / fast:.1f} |")


if __name__ == "__main__":
    main()
