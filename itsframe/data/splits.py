"""Dividing series among training, validation and test."""

from typing import NamedTuple

import numpy as np

from itsframe.data.columns import Floats, Indices, digest
from itsframe.data.series import SeriesSet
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
    as one series of the rarest class among its members.
    """
    assert series.labels is not None
    if isinstance(test, np.ndarray):
        fixed, test_share = test, 0.0
    else:
        fixed, test_share = np.empty(0, np.int64), test
    rows = np.setdiff1d(np.arange(len(series)), fixed)
    groups = rows if series.groups is None else series.groups[rows]
    _, classes, sizes = np.unique(series.labels[rows], return_inverse=True, return_counts=True)
    rarest_first = sizes[classes].argsort(kind="stable")
    rows, groups, classes = rows[rarest_first], groups[rarest_first], classes[rarest_first]
    _, leaders, group = np.unique(groups, return_index=True, return_inverse=True)
    parts = _draw(classes[leaders], np.array([test_share, validation]), seed)
    drawn, held_out, train = (np.sort(rows[np.isin(group, part)]) for part in parts)
    return Split(train, held_out, np.union1d(drawn, fixed))


def _draw(labels: Indices, shares: Floats, seed: int) -> list[Indices]:
    """Shuffle the positions of `labels`, and cut off each of `shares`, or at least one."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    _, classes, sizes = np.unique(labels[shuffled], return_inverse=True, return_counts=True)
    by_class = shuffled[classes.argsort(kind="stable")]
    # Any prefix of this order holds the classes in proportion, and each one's last member is late.
    rank = np.arange(len(labels)) - np.repeat(sizes.cumsum() - sizes, sizes)
    size = np.repeat(sizes, sizes)
    order = np.where(rank + 1 == size, 1.0, (rank + 0.5) / size).argsort(kind="stable")
    wanted = np.diff(np.rint(shares.cumsum() * len(labels)).astype(int), prepend=0)
    cuts = np.maximum(wanted, shares > 0).cumsum().clip(max=len(labels) - len(sizes))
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


def split_in_time(
    start: Floats, end: Floats, *, validation: float, test: float, test_from: float | None = None
) -> Split:
    """The latest stretches test, and those before validate. Any across a border is dropped.

    `test` is a share of all the stretches, and `validation` a share of those before the test's.
    """
    rows = np.arange(len(start))

    def border(rows: Indices, share: float) -> float:
        later = round(share * len(rows))
        return float(np.sort(start[rows])[-later]) if later else np.inf

    testing = border(rows, test) if test_from is None else test_from
    earlier = rows[end < testing]
    validating = border(earlier, validation)
    held_out = earlier[start[earlier] >= validating]
    return Split(earlier[end[earlier] < validating], held_out, rows[start >= testing])
