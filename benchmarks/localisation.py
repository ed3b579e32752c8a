"""Whether glimpses go where they should, in results of `itsframe bench --keep-models`."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

import itsframe
from itsframe.explaining.evidence import glimpse_of
from itsframe.harness.sourcing import tested
from itsframe.report.collecting import collect
from itsframe.report.ranking import Leaderboard

SHIFTS = 3


@torch.no_grad()
def moments_of(classifier, series):
    """(glimpses, series), as fractions of the span."""
    batches, model = itsframe.Batch.split(classifier.store(series), 64), glimpse_of(classifier)
    return torch.cat([model.roll(batch).moments for batch in batches], dim=1).clamp(0, 1).numpy()


def on_the_signal(classifier, test):
    """The share of planted signals with a chosen moment on them, then with another series' moments.

    CAT's first moment is fixed, so any of its others counts. Of scan's, only the top-ranked does.
    """
    ranked = classifier.config.choices["policy"].record.name == "scan"
    moments = moments_of(classifier, test)[slice(1) if ranked else slice(1, None)]
    starts, ends = (
        np.stack([column for name, column in test.notes.items() if name.endswith(f"signal_{edge}")])
        for edge in ("start", "end")
    )

    def share(moments):
        times = (test.start + moments * (test.end - test.start))[:, None]
        return ((times >= starts) & (times <= ends)).any(axis=(0, 1))[~np.isnan(starts[0])].mean()

    return share(moments), np.mean([share(np.roll(moments, n, axis=1)) for n in range(1, 101)])


def harm_of_removal(classifier, test):
    """The rise in log loss without the chosen windows, then without as many at random.

    For those, all of a series' windows move by one random step, and wrap around its end.
    """
    moments, reach = moments_of(classifier, test), glimpse_of(classifier).receptor.width / 2
    ones = [next(test.take([row]).blocks())[1].recordings for row in range(len(test))]
    truth = np.arange(len(test)), classifier.profile.encode(test)
    known = truth[1] < len(classifier.profile.classes)

    def loss(shifts):
        kept = []
        for one, start, end, shift, own in zip(
            ones, test.start, test.end, shifts, moments.T, strict=True
        ):
            place = (one.time - start) / max(end - start, 1e-9) + shift
            kept.append((abs(np.where(place > 1, place - 1, place) - own[:, None]) > reach).all(0))
        return log_loss(kept)

    def log_loss(kept):
        columns = {
            name: np.concatenate([getattr(one, name)[k] for one, k in zip(ones, kept, strict=True)])
            for name in ("channel", "time", "value")
        }
        rows = np.arange(len(test))
        columns["recording"] = rows.repeat([k.sum() for k in kept])
        flat = itsframe.Recordings.from_observations(len(test), test.recordings.channels, **columns)
        chances = classifier.predict_proba(replace(test, recordings=flat, recording=rows))
        return -np.log(chances[truth[0][known], truth[1][known]].clip(1e-6)).mean()

    whole, random = (
        log_loss([np.ones(len(one.time), bool) for one in ones]),
        np.random.default_rng(0),
    )
    at_random = np.mean([loss(random.random(len(test))) for _ in range(SHIFTS)])
    return loss(np.zeros(len(test))) - whole, at_random - whole


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    torch.set_num_threads(1)
    print("| Data | Model | Measure | Chosen | By chance |")
    for task in Leaderboard.of(collect(parser.parse_args().folders), None, None).tasks:
        for row in task.rows:
            if row.rank and "policy" in row.results[0]["config"]:
                found = []
                for run in row.runs.values():
                    test = tested(run.place)[0]
                    measure = on_the_signal if "signal_start" in test.notes else harm_of_removal
                    found.append(measure(itsframe.load(run.place, "cpu"), test))
                chosen, chance = np.mean(found, axis=0)
                cells = task.name, row.name, measure.__name__, f"{chosen:.3f}", f"{chance:.3f}"
                print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
