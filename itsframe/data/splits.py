"""Dividing series among training, validation and test."""

from typing import NamedTuple

import numpy as np

from itsframe.data.columns import Floats, Indices, Texts
from itsframe.data.series import SeriesSet, digest
from itsframe.errors import UsageError


class Split(NamedTuple):
    """Rows of a `SeriesSet`. With no validation rows, training runs for all its epochs."""

    train: Indices
    validation: Indices
    test: Indices

    def fingerprint(self) -> str:
        return digest(*self)


def stratified_split(
    series: SeriesSet, seed: int, *, validation: float, test: float | Indices
) -> Split:
    """Draw a split in which each class keeps its share, and at least one training series.

    `test` is a share of all the series, or the rows of a published test set. `validation` is a
    share of all the series that the draw is made from. A group of series is drawn whole, and counts
    as one series with its first member's label.
    """
    assert series.labels is not None
    if isinstance(test, np.ndarray):
        fixed, test_share = test, 0.0
    else:
        fixed, test_share = np.empty(0, np.int64), test
    rows = np.setdiff1d(np.arange(len(series)), fixed)
    groups = rows if series.groups is None else series.groups[rows]
    _, leaders, group = np.unique(groups, return_index=True, return_inverse=True)
    parts = _draw(series.labels[rows[leaders]], np.cumsum([test_share, validation]), seed)
    drawn, held_out, train = (rows[np.isin(group, part)] for part in parts)
    return Split(train, held_out, np.union1d(drawn, fixed))


def _draw(labels: Texts, shares: Floats, seed: int) -> list[Indices]:
    """Shuffle the positions of `labels`, and cut them at the cumulative `shares`."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    _, classes, sizes = np.unique(labels[shuffled], return_inverse=True, return_counts=True)
    by_class = shuffled[classes.argsort(kind="stable")]
    # Any prefix of this order holds the classes in proportion, and each one's last member is late.
    rank = np.arange(len(labels)) - np.repeat(sizes.cumsum() - sizes, sizes)
    size = np.repeat(sizes, sizes)
    order = np.where(rank + 1 == size, 1.0, (rank + 0.5) / size).argsort(kind="stable")
    cuts = np.minimum(np.rint(shares * len(labels)).astype(int), len(labels) - len(sizes))
    return np.split(by_class[order], cuts)


def checked(split: Split, series: SeriesSet) -> Split:
    """Refuse a split that leaks a row, or that leaves nothing to train or test on."""
    rows = np.concatenate(split)
    if rows.dtype.kind not in "iu" or len(np.intersect1d(rows, range(len(series)))) < len(rows):
        raise UsageError(
            "The data set's split must be three arrays of row numbers, with no row in it twice."
        )
    if not len(split.train) or not len(split.test):
        raise UsageError(
            f"The data set's {len(series)} series are too few: the split leaves "
            f"{len(split.train)} for training and {len(split.test)} for testing."
        )
    return split
