"""cat_scan against minirocket on uwave, paired over ten folds that test each series once."""

import argparse
from pathlib import Path

import numpy as np
import torch
from scipy import stats
from sklearn.model_selection import StratifiedKFold

from itsframe import stratified_split
from itsframe.config import resolve
from itsframe.harness.runner import finish
from itsframe.harness.sourcing import source

MODELS, FOLDS = ("cat_scan", "minirocket"), 10


def errors(model, folder):
    """The error rate on each fold. A finished fold is kept in `folder`, and not run again."""
    sourced = source(resolve({"dataset": "uwave"}))
    series, splitter = sourced.series, StratifiedKFold(FOLDS, shuffle=True, random_state=0)
    for fold, (_, test) in enumerate(splitter.split(series.ids, series.labels)):
        if not (path := folder / f"{model}-{fold}.txt").exists():
            config = resolve({"dataset": "uwave", "model": model, "seed": fold})
            split = stratified_split(series, fold, validation=1 / (FOLDS - 1), test=test)
            result = finish(config, sourced._replace(split=split), torch.device("cpu")).result
            path.write_text(
                f"{1 - result['metrics']['test']['accuracy']} {result['seconds']['total']}"
            )
        yield np.loadtxt(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(exist_ok=True)
    found = {model: np.array(list(errors(model, folder))).T for model in MODELS}
    for model, (error, seconds) in found.items():
        print(f"{model}: error {error.mean():.4f}, {seconds.mean():.0f} s a fold")
    ours, theirs = (error for error, _ in found.values())
    low, high = stats.ttest_rel(ours, theirs).confidence_interval()
    print(f"Ratio {ours.sum() / theirs.sum():.2f}. Difference, 95%: {low:.4f} to {high:.4f}")


if __name__ == "__main__":
    main()
