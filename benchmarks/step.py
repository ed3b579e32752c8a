"""Time CAT's training step, batch fetch included, beside a plain GRU's. Run on an idle machine."""

import argparse
import itertools
import statistics
import time

import torch
from torch import nn

from itsframe.config import resolve
from itsframe.data.profile import Profile
from itsframe.harness.runner import prepare
from itsframe.nn.batch import Batch
from itsframe.training.classifier import Classifier
from itsframe.training.loop import LossLog, Stepper
from itsframe.training.runtime import choose_device, runtime

BATCH = 32
ROUNDS = 9
SECONDS_A_ROUND = 0.4


def yardstick(device):
    """`torch.nn.GRU` with 64 units over 200 steps of one channel, a linear head, and Adam."""
    gru, head = nn.GRU(1, 64, batch_first=True).to(device), nn.Linear(64, 2).to(device)
    adam = torch.optim.Adam([*gru.parameters(), *head.parameters()])
    inputs = torch.randn(BATCH, 200, 1, device=device)
    labels = torch.randint(2, (BATCH,), device=device)

    def step():
        adam.zero_grad()
        nn.functional.cross_entropy(head(gru(inputs)[1][0]), labels).backward()
        adam.step()

    return step


def cat(device, series, length, table_megabytes=1024, **receptor):
    """The trainer's own step, with 100 points a window and 4 glimpses."""
    config = resolve(
        {
            "dataset": {"series": series, "length": length},
            "receptor": {"points": 100, **receptor},
            "table_megabytes": table_megabytes,
        }
    )
    data = config.choices["dataset"].build().read()
    classifier = Classifier.untrained(config, Profile.fit(data), device)
    store = classifier.store(data)
    prepare(classifier, store, None)
    classifier.model.train()
    stepper, log = Stepper(classifier.model, config.settings, series), LossLog(1)
    batches = (b for _ in itertools.count() for b in Batch.split(store, BATCH, shuffle=True))

    def step():
        for terms in stepper(next(batches)):
            log.add(terms)

    return step


def milliseconds(step, device):
    started, count = time.perf_counter(), 0
    while time.perf_counter() - started < SECONDS_A_ROUND:
        step()
        count += 1
    torch.zeros(1, device=device).item()  # waits for a GPU to finish
    return (time.perf_counter() - started) / count * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    device = choose_device(parser.parse_args().device)
    with runtime(resolve().settings, device):
        steps = {
            "yardstick": yardstick(device),
            "CAT, 3520 series of 500": cat(device, 3520, 500),
            "CAT, 320 series of 500": cat(device, 320, 500),
            "CAT, 320 series of 50,000": cat(device, 320, 50_000),
            "CAT, 320 series of 50,000, width 0.002": cat(device, 320, 50_000, width=0.002),
            "CAT, 320 series of 500, learned alpha": cat(device, 320, 500, learn_alpha=True),
            "CAT, 320 series of 50,000, learned alpha": cat(device, 320, 50_000, learn_alpha=True),
            "CAT, 320 series of 500, no room for tables": cat(device, 320, 500, 1),
            "CAT, 320 series of 50,000, no room for tables": cat(device, 320, 50_000, 1),
        }
        # The cases take turns, so that a busy spell slows them all alike.
        rounds = [[milliseconds(step, device) for step in steps.values()] for _ in range(ROUNDS)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    print("| Step | ms | Times faster than the yardstick |\n|---|---|---|")
    for name, median in zip(steps, medians, strict=True):
        print(f"| {name} | {median:.2f} | {medians[0] / median:.1f} |")


if __name__ == "__main__":
    main()
