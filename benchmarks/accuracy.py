"""Test scores over seeds, with default settings. Finished runs in OUT are reused."""

import argparse
import json
import shutil
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch

import itsframe
from itsframe.config import resolve
from itsframe.config_file import read_toml

SEEDS = 0, 1, 2
DATASETS = {
    **{f"mpi-{w}": {"plugin": "mpi", "signal_width": w} for w in (0.1, 0.06, 0.04)},
    "uwave": "uwave",
    "physionet2012": "physionet2012",
    **{
        activity: {"plugin": "extrasensory", "activity": activity}
        for activity in ("walking", "running", "lying_down", "sleeping")
    },
    **{name: {"plugin": "ucr", "name": name} for name in ("PLAID", "JapaneseVowels")},
}


def finish(model, dataset, seed, folder):
    if not (folder / "result.json").exists():
        shutil.rmtree(folder, ignore_errors=True)  # what an interrupted run left
        name, *changes = model.split(",")
        settings = dict(change.split("=") for change in changes) | {"dataset": DATASETS[dataset]}
        itsframe.run(model=name, seed=seed, out=folder, progress=False, **settings)
    result = json.loads((folder / "result.json").read_text())
    scores, (low, high) = result["metrics"]["test"], result["intervals"]["test"]["accuracy"]
    found = localisation(folder) if dataset.startswith("mpi") else (np.nan, np.nan)
    return scores["accuracy"], low, high, scores["auroc"], result["seconds"]["total"], *found


def localisation(folder):
    """How often a chosen moment lies on the signal, and how often one from another series does."""
    config, classifier = resolve(read_toml(folder / "config.toml")), itsframe.load(folder, "cpu")
    if not isinstance(classifier.model, itsframe.Glimpse):
        return np.nan, np.nan
    dataset = config.choices["dataset"].build()
    series = dataset.read()
    test = series.take(dataset.split(series, config.settings.seed).test)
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
    parser.add_argument("out", type=Path)
    parser.add_argument("--models", nargs="+", default=["cat"], help="such as cat,policy=rloo")
    parser.add_argument("--datasets", nargs="+", default=list(DATASETS), choices=DATASETS)
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    with ProcessPoolExecutor(arguments.workers) as pool:
        jobs = {
            (model, dataset): [
                pool.submit(finish, model, dataset, s, arguments.out / f"{model}-{dataset}-{s}")
                for s in SEEDS
            ]
            for dataset in arguments.datasets
            for model in arguments.models
        }
        print("| Data | Model | Accuracy | 95% interval | AUROC | s | On the signal | By chance |")
        for (model, dataset), runs in jobs.items():
            rows = np.array([run.result() for run in runs])
            accuracy, low, high, auroc, seconds, hit, chance = rows.mean(axis=0)
            spread = rows.std(axis=0, ddof=1)
            print(
                f"| {dataset} | {model} | {accuracy:.3f} ± {spread[0]:.3f} "
                f"| {low:.2f} to {high:.2f} | {auroc:.3f} ± {spread[3]:.3f} | {seconds:.0f} "
                f"| {hit:.2f} | {chance:.2f} |".replace("nan", ""),
                flush=True,
            )


if __name__ == "__main__":
    main()
