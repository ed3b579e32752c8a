"""Scores of class probabilities. A label past the last column is a class unseen in training."""

import math
from collections.abc import Callable
from functools import partial
from typing import get_args

import numpy as np
from scipy.stats import binomtest
from sklearn import metrics

from itsframe.config import Metric
from itsframe.data.columns import Floats, Indices, Texts
from itsframe.errors import UsageError

LOWER_IS_BETTER = "log_loss", "brier"
BOOTSTRAP_DRAWS = 2000


def score(name: Metric, labels: Indices, probabilities: Floats) -> float:
    """NaN where the metric is undefined, as AUROC is on one class."""
    unseen = max(labels.max() + 1 - probabilities.shape[1], 0)
    return float(SCORERS[name](labels, np.pad(probabilities, [(0, 0), (0, unseen)])))


def report(labels: Indices, probabilities: Floats) -> dict[str, float | None]:
    scores = {name: score(name, labels, probabilities) for name in get_args(Metric)}
    return {name: None if math.isnan(value) else value for name, value in scores.items()}


def monitor(name: Metric, labels: Indices, probabilities: Floats) -> tuple[dict[str, float], float]:
    """The scores to log for an epoch, and the monitored one signed so that lower is better."""
    logged: tuple[Metric, ...] = "accuracy", "log_loss", name
    scores: dict[str, float] = {each: score(each, labels, probabilities) for each in logged}
    if math.isnan(scores[name]):
        raise UsageError(f"--monitor {name} needs two classes in the validation split. Use brier.")
    return scores, scores[name] if name in LOWER_IS_BETTER else -scores[name]


def accuracy_interval(labels: Indices, probabilities: Floats, groups: Texts | None) -> list[float]:
    """Wilson's 95% interval; or, if series depend on each other, a bootstrap over their groups."""
    right = probabilities.argmax(axis=1) == labels
    if groups is None:
        return list(map(float, binomtest(right.sum(), len(right)).proportion_ci(method="wilson")))
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    hits, generator = np.bincount(group, right), np.random.default_rng(0)
    picks = (generator.integers(len(sizes), size=len(sizes)) for _ in range(BOOTSTRAP_DRAWS))
    draws = [hits[pick].sum() / sizes[pick].sum() for pick in picks]
    return np.quantile(draws, [0.025, 0.975]).tolist()


def _of_true_class(labels: Indices, probabilities: Floats) -> Floats:
    return probabilities[np.arange(len(labels)), labels]


def _ranking(measure: Callable[..., float], labels: Indices, probabilities: Floats) -> float:
    """For the second of two classes; with more, the mean of each against the rest."""
    present = np.unique(labels)
    if len(present) < 2:
        return math.nan
    positives = [1] if probabilities.shape[1] == 2 else present
    return float(np.mean([measure(labels == c, probabilities[:, c]) for c in positives]))


# The metrics logged at every epoch are plain NumPy: scikit-learn's checks cost more than they do.
SCORERS: dict[Metric, Callable[[Indices, Floats], float]] = {
    "accuracy": lambda y, p: (p.argmax(axis=1) == y).mean(),
    "balanced_accuracy": lambda y, p: metrics.recall_score(
        y, p.argmax(axis=1), labels=np.unique(y), average="macro"
    ),
    "f1_macro": lambda y, p: metrics.f1_score(y, p.argmax(axis=1), average="macro"),
    "auroc": partial(_ranking, metrics.roc_auc_score),
    "auprc": partial(_ranking, metrics.average_precision_score),
    "log_loss": lambda y, p: -np.log(_of_true_class(y, p).clip(np.finfo(float).eps)).mean(),
    "brier": lambda y, p: (np.square(p).sum(axis=1) - 2 * _of_true_class(y, p) + 1).mean(),
}
