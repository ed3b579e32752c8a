"""The smoothing imputers: held-out error, planted clusters, and the coverage of counts."""

import argparse
import time
from dataclasses import replace

import numpy as np
import torch
from sklearn.metrics import adjusted_rand_score

import systems
from itsframe import Batch
from itsframe.config import resolve
from itsframe.harness.sourcing import source
from timing import prepared

HIDDEN = 12  # observations of each series


def held_out_error(classifier, test):
    """Root mean squared error on hidden observations, in training spreads."""
    flat = test.recordings.take(test.recording)
    random, sizes = np.random.default_rng(0), np.diff(flat.offsets)
    hidden = flat.offsets[:-1, None] + (random.random((len(test), HIDDEN)) * sizes[:, None]).astype(
        int
    )
    hidden = np.take_along_axis(hidden, flat.time[hidden].argsort(1), 1)
    rest = flat.where(~np.isin(np.arange(len(flat.time)), hidden))
    store = classifier.store(replace(test, recordings=rest, recording=np.arange(len(test))))
    times = (flat.time[hidden] - test.start[:, None]) / (test.end - test.start)[:, None]
    times, profile = torch.tensor(times, dtype=torch.float32), classifier.profile
    channel = np.array([profile.channels.index(name) for name in flat.channels])[
        flat.channel[hidden]
    ]
    guesses = torch.cat(
        [classifier.model.imputer(b, times[b.rows]) for b in Batch.split(store, 64)]
    )
    guesses = np.take_along_axis(guesses.numpy(), channel[..., None], 2)[..., 0]
    return np.sqrt(
        np.mean((guesses - profile.channel_scaling.apply(flat.value[hidden], channel)) ** 2)
    )


def compare(name, splits):
    for imputer in "linear", "kalman", "clustered":
        errors, matches, started = [], [], time.perf_counter()
        for seed, (train, test, truth) in enumerate(splits):
            torch.manual_seed(seed)
            classifier, _ = prepared(train, model="gru_interp", imputer=imputer, table_megabytes=0)
            errors.append(held_out_error(classifier, test))
            if imputer == "clustered" and truth is not None:
                matches.append(adjusted_rand_score(truth, classifier.model.imputer.shared.group))
        seconds = (time.perf_counter() - started) / len(splits)
        print(
            f"| {name} | {imputer} | {np.mean(errors):.3f} | {seconds:.0f} s |",
            *matches,
            flush=True,
        )
    print([names for names in classifier.model.imputer.clusters if len(names) > 1])


def coverage(rate):
    """Of the 90% intervals for the true rate, in series that were not fitted to."""
    found = []
    for seed in range(3):
        torch.manual_seed(seed)
        series, times, truth = systems.undercounts(seed, rate)
        options = {"plugin": "counts", "accuracy": 0.7, "accuracy_weight": 30, "covariate": "rent"}
        classifier, _ = prepared(series[:100], model="gru_interp", imputer=options)
        batch = next(Batch.split(classifier.store(series[100:]), 100))
        times = torch.tensor(times, dtype=torch.float32).expand(100, -1)
        low, _, high = classifier.model.imputer.rates(batch, times)[..., 0].numpy()
        found.append(((low <= truth[100:]) & (truth[100:] <= high)).mean())
    print(f"Counts near {rate}: 90% intervals cover {np.mean(found):.3f}", flush=True)


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--physionet", action="store_true", help="also read physionet2012")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    for rate in 3, 30, 3000:
        coverage(rate)
    planted = [systems.clusters(seed) for seed in range(3)]
    compare("Planted", [(series[:100], series[100:], truth) for series, truth in planted])
    if arguments.physionet:
        series, split, *_ = source(resolve({"dataset": "physionet2012"}))
        test = split.test[np.diff(series.recordings.offsets)[series.recording[split.test]] > 50]
        compare("PhysioNet", [(series.take(split.train), series.take(test[:1000]), None)])


if __name__ == "__main__":
    main()
