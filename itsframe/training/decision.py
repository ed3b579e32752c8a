"""From logits to calibrated probabilities, and from those to a class."""

from typing import Self

import numpy as np
from pydantic import BaseModel
from scipy.special import expit, log_softmax, logit, softmax

from itsframe.data.classes import positive_class
from itsframe.data.columns import Floats, Indices
from itsframe.errors import UsageError
from itsframe.settings import Settings

TEMPERATURES = np.geomspace(1 / 32, 32, 201)
MOST_CELLS = 200_000  # of the validation logits, which are plenty to fit one number on
CUTS, BLUR, MOST_CASES = 201, 0.3, 50_000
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
    """The best cut once each case is blurred a little. The very best cut follows single cases."""
    step = len(scores) // MOST_CASES + 1
    positive, odds = positive[::step], logit(scores[::step].clip(1e-9, 1 - 1e-9))
    rarer = max(min(positive.sum(), (~positive).sum()), 1)
    blur = max(BLUR * odds.std() / rarer**0.2, 1e-6)
    cuts = np.linspace(odds.min(), odds.max(), CUTS)
    found, false = (
        expit((odds[rows] - cuts[:, None]) / blur).sum(axis=1) for rows in (positive, ~positive)
    )
    positives, negatives = max(positive.sum(), 1), max((~positive).sum(), 1)
    gains = {
        "accuracy": found - false,
        "balanced_accuracy": found / positives - false / negatives,
        "f1": found / (found + false + positives),
    }
    return float(expit(cuts[gains[goal].argmax()]))
