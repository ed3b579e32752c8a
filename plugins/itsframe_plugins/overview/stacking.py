"""Cross-validation within the training split, and the weights that it gives to learners."""

from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float, Int64
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax
from torch import Tensor

from itsframe import SeriesSet, Store

FOLDS = 8
LEAST_SPREAD = 0.05  # a learner that has barely moved must not be magnified into confidence

Indices = NDArray[np.int64]


class Folds(NamedTuple):
    """For each series."""

    fold: Tensor
    left_out: Tensor
    """(series, folds): if it is in the fold, or shares a group or a time with one that is."""

    @classmethod
    def of(cls, train: Store) -> "Folds":
        series, labels = train.series, train.labels.cpu().numpy()
        fold = _deal(series, labels)
        inside = fold[:, None] == np.arange(FOLDS)
        left_out = np.stack([_touching(series, rows) for rows in inside.T], axis=1)
        if series.groups is not None:
            groups = np.unique(series.groups, return_inverse=True)[1]
            left_out |= np.stack([np.isin(groups, groups[rows]) for rows in inside.T], axis=1)
        # A fit needs some of each class, even if it must see what overlaps the fold.
        classes = np.eye(labels.max() + 1)[labels].T
        enough = (classes @ ~left_out >= classes @ ~inside / 2).all(axis=0)
        parts = fold, np.where(enough, left_out, inside)
        return cls(*(torch.as_tensor(part, device=train.device) for part in parts))

    def take(self, rows: Tensor) -> "Folds":
        return Folds(self.fold[rows], self.left_out[rows])


def _deal(series: SeriesSet, labels: Indices) -> Indices:
    """Each class is cut into runs, so a group, or windows that overlap, mostly stay together."""
    windows = len(np.unique(series.recording)) < len(series)
    units = series.recording if windows or series.groups is None else series.groups
    names, unit = np.unique(units, return_inverse=True)
    order = np.lexsort((series.start, torch.randperm(len(names)).numpy()[unit], labels))
    sizes = np.bincount(labels)
    rank = order.argsort() - (sizes.cumsum() - sizes)[labels]
    # A class too small for every fold starts at its own, so that no fold takes all of them.
    return (rank * FOLDS // sizes[labels] + labels * (sizes[labels] < FOLDS)) % FOLDS


def _touching(series: SeriesSet, chosen: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Whether each series shares an instant of its recording with a chosen one."""
    times = np.unique(np.r_[series.start, series.end], return_inverse=True)[1]
    start, end = times.reshape(2, -1) + series.recording.astype(np.int64) * len(times)
    begun = np.sort(start[chosen]).searchsorted(end, "right")
    return begun > np.sort(end[chosen]).searchsorted(start)


def best_gains(
    scores: Float[Tensor, "series classes learners"],
    prior: Float[Tensor, " classes"],
    labels: Int64[Tensor, " series"],
) -> Float[Tensor, " learners"]:
    """Those, none negative, with the least log loss. A weak penalty keeps them finite."""
    held_out, base = scores.cpu().double().numpy(), prior.cpu().numpy()
    spread = held_out.std(axis=1).mean(axis=0).clip(min=LEAST_SPREAD)
    held_out, truth = held_out / spread, np.eye(len(base))[labels.cpu().numpy()]

    def loss(gains: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logs = log_softmax(held_out @ gains + base, axis=1)
        slope = np.einsum("sc,scl->l", np.exp(logs) - truth, held_out)
        return gains @ gains / 2 - (truth * logs).sum(), gains + slope

    found = minimize(loss, np.ones(len(spread)), jac=True, bounds=[(0, None)] * len(spread))
    return torch.tensor(found.x / spread, dtype=scores.dtype, device=scores.device)
