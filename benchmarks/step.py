"""Time CAT's training step, batch fetch included, beside a plain GRU's. Run on an idle machine."""

import argparse

import torch
from torch import nn

from itsframe.config import resolve
from itsframe.registry import installed
from itsframe.training.runtime import choose_device, runtime
from timing import BATCH, prepared, side_by_side, training_step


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
    """With 100 points a window and 4 glimpses."""
    data = resolve({"dataset": {"series": series, "length": length}}).choices["dataset"].build()
    settings = {"receptor": {"points": 100, **receptor}, "table_megabytes": table_megabytes}
    return training_step(*prepared(data.read(), device, **settings))


def sizes(device):
    return {
        "CAT, 3520 series of 500": cat(device, 3520, 500),
        "CAT, 320 series of 500": cat(device, 320, 500),
        "CAT, 320 series of 50,000": cat(device, 320, 50_000),
        "CAT, 320 series of 50,000, width 0.002": cat(device, 320, 50_000, width=0.002),
        "CAT, 320 series of 500, learned alpha": cat(device, 320, 500, learn_alpha=True),
        "CAT, 320 series of 50,000, learned alpha": cat(device, 320, 50_000, learn_alpha=True),
        "CAT, 320 series of 500, no tables": cat(device, 320, 500, 0),
        "CAT, 320 series of 50,000, no tables": cat(device, 320, 50_000, 0),
    }


def swaps(device):
    """Each receptor and policy at its defaults, on series of UWave's shape."""
    data = resolve({"dataset": {"series": 3582, "length": 94}}).choices["dataset"].build().read()
    for kind in "receptor", "policy":
        for name in installed().names(kind):
            yield f"{kind} `{name}`", training_step(*prepared(data, device, **{kind: name}))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--swaps", action="store_true", help="time each receptor and policy")
    arguments = parser.parse_args()
    device = choose_device(arguments.device)
    with runtime(resolve().settings, device):
        steps = {"yardstick": yardstick(device)} | dict(
            (swaps if arguments.swaps else sizes)(device)
        )
        medians = side_by_side(steps.values(), device)
    print("| Step | ms | Times faster than the yardstick |\n|---|---|---|")
    for name, median in zip(steps, medians, strict=True):
        print(f"| {name} | {median:.2f} | {medians[0] / median:.1f} |")


if __name__ == "__main__":
    main()
