"""Dividing series among training, validation and test."""

from typing import NamedTuple

import numpy as np

from itsframe.data.series import Indices, SeriesSet, digest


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
    share of all the series that the draw is made from.
    """
    assert series.labels is not None
    if isinstance(test, np.ndarray):
        fixed, test_share = test, 0.0
    else:
        fixed, test_share = np.empty(0, np.int64), test
    rows = np.random.default_rng(seed).permutation(np.setdiff1d(np.arange(len(series)), fixed))
    _, classes, sizes = np.unique(series.labels[rows], return_inverse=True, return_counts=True)
    rows = rows[classes.argsort(kind="stable")]
    # Any prefix of this order holds the classes in proportion, and each one's last member is late.
    rank = np.arange(len(rows)) - np.repeat(sizes.cumsum() - sizes, sizes)
    size = np.repeat(sizes, sizes)
    order = np.where(rank + 1 == size, 1.0, (rank + 0.5) / size).argsort(kind="stable")
    shares = np.cumsum([test_share, validation])
    cuts = np.minimum(np.rint(shares * len(rows)).astype(int), len(rows) - len(sizes))
    drawn, held_out, train = np.split(rows[order], cuts)
    return Split(np.sort(train), np.sort(held_out), np.union1d(drawn, fixed))
