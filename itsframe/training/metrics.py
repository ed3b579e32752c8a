"""Scores of class probabilities. A label past the last column is a class unseen in training."""

import math
from collections.abc import Callable
from typing import NamedTuple

import lazy_loader
import numpy as np

from itsframe.data.columns import Floats, Indices, Texts
from itsframe.errors import UsageError
from itsframe.settings import LOWER_IS_BETTER, Metric

# They take over a second to import, and training can start without them.
sklearn, scipy = lazy_loader.load("sklearn"), lazy_loader.load("scipy")

BOOTSTRAP_DRAWS = 2000
CALIBRATION_BINS = 10


class Outcome(NamedTuple):
    labels: Indices
    probabilities: Floats
    guesses: Indices
    positive: int = 1
    """Of two classes."""


def score(name: str, outcome: Outcome) -> float:
    """NaN where the metric is undefined, as AUROC is on one class."""
    unseen = max(outcome.labels.max() + 1 - outcome.probabilities.shape[1], 0)
    padded = np.pad(outcome.probabilities, [(0, 0), (0, unseen)])
    return float(SCORERS[name](outcome._replace(probabilities=padded)))


def report(outcome: Outcome) -> dict[str, float | None]:
    scores = {name: score(name, outcome) for name in SCORERS}
    return {name: None if math.isnan(value) else value for name, value in scores.items()}


def monitor(name: Metric, outcome: Outcome) -> tuple[dict[str, float], float]:
    """The scores to log for an epoch, and the monitored one signed so that lower is better."""
    logged: list[str] = ["accuracy", "log_loss", name]
    scores = {each: score(each, outcome) for each in logged}
    if math.isnan(scores[name]):
        raise UsageError(f"--monitor {name} needs two classes in the validation split. Use brier.")
    return scores, scores[name] if name in LOWER_IS_BETTER else -scores[name]


def accuracy_interval(outcome: Outcome, groups: Texts | None) -> list[float] | None:
    """Wilson's 95% interval; or, if series depend on each other, a bootstrap over their groups."""
    right = outcome.guesses == outcome.labels
    if groups is None:
        return list(
            map(
                float, scipy.stats.binomtest(right.sum(), len(right)).proportion_ci(method="wilson")
            )
        )
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(sizes) == 1:
        return None
    hits, generator = np.bincount(group, right), np.random.default_rng(0)
    picks = (generator.integers(len(sizes), size=len(sizes)) for _ in range(BOOTSTRAP_DRAWS))
    draws = [hits[pick].sum() / sizes[pick].sum() for pick in picks]
    return np.quantile(draws, [0.025, 0.975]).tolist()


def _of_true_class(outcome: Outcome) -> Floats:
    return outcome.probabilities[np.arange(len(outcome.labels)), outcome.labels]


def _ranking(measure: Callable[..., float], outcome: Outcome) -> float:
    """For the positive of two classes; with more, the mean of each against the rest."""
    labels, probabilities, _, positive = outcome
    present = np.unique(labels)
    if len(present) < 2:
        return math.nan
    positives = [positive] if probabilities.shape[1] == 2 else present
    return float(np.mean([measure(labels == c, probabilities[:, c]) for c in positives]))


def _calibration_error(outcome: Outcome) -> float:
    """How far the likeliest class's probability is from how often it is right, over even bins."""
    confidence = outcome.probabilities.max(axis=1)
    excess = confidence - (outcome.probabilities.argmax(axis=1) == outcome.labels)
    bins = (confidence * CALIBRATION_BINS).astype(int).clip(max=CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, excess)).sum() / len(bins))


# The metrics logged at every epoch are plain NumPy: scikit-learn's checks cost more than they do.
SCORERS: dict[str, Callable[[Outcome], float]] = {
    "accuracy": lambda o: (o.guesses == o.labels).mean(),
    "balanced_accuracy": lambda o: sklearn.metrics.recall_score(
        o.labels, o.guesses, labels=np.unique(o.labels), average="macro"
    ),
    "f1_macro": lambda o: sklearn.metrics.f1_score(o.labels, o.guesses, average="macro"),
    "auroc": lambda o: _ranking(sklearn.metrics.roc_auc_score, o),
    "auprc": lambda o: _ranking(sklearn.metrics.average_precision_score, o),
    "log_loss": lambda o: -np.log(_of_true_class(o).clip(np.finfo(float).eps)).mean(),
    "brier": lambda o: (np.square(o.probabilities).sum(axis=1) - 2 * _of_true_class(o) + 1).mean(),
    "calibration_error": _calibration_error,
}
