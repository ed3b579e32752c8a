"""How often a chosen moment is on mpi's signal, in results of `itsframe bench --keep-models`."""

import argparse
from pathlib import Path

import numpy as np
import torch

import itsframe
from itsframe.harness.sourcing import tested
from itsframe.report.collecting import collect
from itsframe.report.ranking import Leaderboard


def localisation(folder):
    """The share of test series with such a moment, and the same with another series' moments."""
    classifier, (test, _) = itsframe.load(folder, "cpu"), tested(folder)
    with torch.no_grad():
        batch = next(itsframe.Batch.split(classifier.store(test), len(test)))
        moments = classifier.model.eval().roll(batch).moments[1:].numpy()

    def share_on_signal(moments):
        times = test.start + moments * (test.end - test.start)
        hits = (times >= test.notes["signal_start"]) & (times <= test.notes["signal_end"])
        return hits.any(axis=0).mean()

    shuffles = [share_on_signal(np.roll(moments, shift, axis=1)) for shift in range(1, 101)]
    return share_on_signal(moments), np.mean(shuffles)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    print("| Data | Model | On the signal | By chance |")
    for task in Leaderboard.of(collect(parser.parse_args().folders), None, None).tasks:
        for row in task.rows:
            if row.rank and row.entry.dataset == "mpi" and "policy" in row.results[0]["config"]:
                found = [localisation(run.place) for run in row.runs.values()]
                hit, chance = np.mean(found, axis=0)
                print(f"| {task.name} | {row.name} | {hit:.2f} | {chance:.2f} |", flush=True)


if __name__ == "__main__":
    main()
