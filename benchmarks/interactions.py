"""The AUROC of each method's scores against known links, and the speed of training as one batch."""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import roc_auc_score

import itsframe
import systems
from itsframe_plugins.methods import NetworkOptions
from itsframe_plugins.methods.cmlp import Layer
from itsframe_plugins.methods.lasso import BATCH, Stepper
from timing import side_by_side


def simulated(system, removed=0.0):
    for seed in range(3):
        values, links = system(seed)
        values[np.random.default_rng(seed).random(values.shape) < removed] = np.nan
        clock = np.arange(values.shape[2])
        series = [{f"{n:03}": (clock, row) for n, row in enumerate(one)} for one in values]
        yield (
            itsframe.SeriesSet.from_channels(series),
            {(f"{s:03}", f"{t:03}") for s, t in np.argwhere(links)},
        )


def dream3(folder):
    for path in sorted(folder.glob("*.csv.gz")):
        lines = path.with_name(path.name.replace(".csv.gz", "_edges.csv")).read_text().split()
        yield itsframe.read(path), {tuple(line.split(",")[:2]) for line in lines[1:]}


def report(name, problems, methods):
    problems = list(problems)
    for method in methods:
        found, started = [], time.perf_counter()
        for series, links in problems:
            rows = itsframe.interactions(series, method, device="cpu").rows()
            truth = [(row["source"], row["target"]) in links for row in rows]
            found.append(roc_auc_score(truth, [row["score"] for row in rows]))
        seconds, each = (time.perf_counter() - started) / len(found), np.round(found, 3).tolist()
        print(
            f"| {name} | {method} | {np.mean(found):.3f} | {each} | {seconds:.0f} s |", flush=True
        )


def batch_against_loop(channels=100):
    """A proximal step of cmlp's networks: all at once, and one target at a time."""
    torch.set_num_threads(1)
    options = NetworkOptions()
    inputs = torch.randn(options.lags * channels, BATCH)

    def job(targets):
        layer = Layer(targets, options.hidden, options.lags, channels)
        stepper, wanted = Stepper(layer), torch.randn(targets, BATCH)
        penalty = torch.full((targets, channels), 0.01)
        return lambda: stepper((layer(inputs) - wanted).square().mean(1).sqrt().sum(), penalty, 1)

    singles = [job(1) for _ in range(channels)]
    batch, loop = side_by_side([job(channels), lambda: [step() for step in singles]], rounds=5)
    print(f"One batch {batch:.1f} ms, a loop {loop:.1f} ms: {loop / batch:.1f} times faster")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dream3", type=Path, help="a folder of its networks and their edges")
    folder, granger = parser.parse_args().dream3, ("auto", "var", "cmlp", "clstm")
    batch_against_loop()
    print("| Data | Method | Mean AUROC | Each | Time for each |")
    report("Lorenz-96", simulated(systems.lorenz96), granger)
    report("Lorenz-96, half removed", simulated(systems.lorenz96, 0.5), granger)
    report("Planted groups", simulated(systems.groups), ["oivae"])
    if folder:
        report("DREAM3", dream3(folder), ["auto", "var", "cmlp"])


if __name__ == "__main__":
    main()
