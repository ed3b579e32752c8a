"""From logits to calibrated probabilities, and from those to a class."""

from typing import Self

import numpy as np
from pydantic import BaseModel
from scipy.special import log_softmax, softmax

from itsframe.config import Settings
from itsframe.data.classes import positive_class
from itsframe.data.columns import Floats, Indices
from itsframe.errors import UsageError

TEMPERATURES = np.geomspace(1 / 32, 32, 201)
MOST_CELLS = 200_000  # of the validation logits, which are plenty to fit one number on
IMBALANCED = 0.35  # the share of the training series below which a class is the rare one of two


class Decision(BaseModel, frozen=True):
    temperature: float = 1.0
    positive: int = 1
    """Its place among two classes."""
    threshold: float | None = None
    """The positive class's least probability. With none, the likeliest class is chosen."""

    def probabilities(self, logits: Floats) -> Floats:
        return softmax(logits / self.temperature, axis=1)

    def choose(self, probabilities: Floats) -> Indices:
        if self.threshold is None:
            return probabilities.argmax(axis=1)
        chosen = probabilities[:, self.positive] >= self.threshold
        return np.where(chosen, self.positive, 1 - self.positive)

    @classmethod
    def unfitted(cls, settings: Settings, classes: tuple[str, ...]) -> Self:
        name = positive_class(classes, settings.positive)
        if len(classes) == 2 and name is not None:
            given = None if isinstance(settings.threshold, str) else settings.threshold
            return cls(positive=classes.index(name), threshold=given)
        if settings.threshold != "auto":
            raise UsageError(f"--threshold needs two classes, but there are {len(classes)}.")
        return cls()

    def fitted(
        self, settings: Settings, trained_on: Indices, labels: Indices, logits: Floats
    ) -> Self:
        known = labels < logits.shape[1]
        if not known.any():
            return self
        labels, logits = labels[known], logits[known]
        decision = self.model_copy(update={"temperature": _temperature(labels, logits)})
        goal = settings.threshold
        if goal == "auto" and np.bincount(trained_on).min() < IMBALANCED * len(trained_on):
            goal = "balanced_accuracy"
        if (
            logits.shape[1] > 2
            or not isinstance(goal, str)
            or goal == "auto"
            or len(set(labels)) < 2
        ):
            return decision
        scores = decision.probabilities(logits)[:, self.positive]
        return decision.model_copy(
            update={"threshold": _threshold(goal, labels == self.positive, scores)}
        )


def _temperature(labels: Indices, logits: Floats) -> float:
    """The one of least log loss. As in Platt's method, n labels are trusted to (n+1) / (n+2)."""
    step = max(logits.size // MOST_CELLS, 1)
    labels, logits, doubt = labels[::step], logits[::step].clip(-1e6, 1e6), 1 / (len(labels) + 2)
    targets = np.full(logits.shape, doubt / (logits.shape[1] - 1))
    targets[np.arange(len(labels)), labels] = 1 - doubt

    def loss(temperature: float) -> float:
        prior = np.log(temperature) ** 2 / 2  # holds it near 1 when there are few labels
        return float(prior - (targets * log_softmax(logits / temperature, axis=1)).sum())

    coarse = min(range(0, len(TEMPERATURES), 10), key=lambda n: loss(TEMPERATURES[n].item()))
    return float(min(TEMPERATURES[max(coarse - 9, 0) : coarse + 10].tolist(), key=loss))


def _threshold(goal: str, positive: Indices, scores: Floats) -> float:
    """Midway between the two scores that it is best to cut between."""
    distinct, place = np.unique(scores, return_inverse=True)
    missed, rejected = (np.r_[0, np.bincount(place, w).cumsum()] for w in (positive, ~positive))
    found, false = missed[-1] - missed, rejected[-1] - rejected
    gains = {
        "accuracy": found + rejected,
        "balanced_accuracy": found / missed[-1] + rejected / rejected[-1],
        "f1": 2 * found / (2 * found + missed + false),
    }
    edges, best = np.r_[0, distinct, 1], gains[goal].argmax()
    return float(edges[best : best + 2].mean())
