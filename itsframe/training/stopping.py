"""When training ends."""

import math
from typing import NamedTuple, Self

from itsframe.settings import CONVERGED_STEPS, LOWER_IS_BETTER, Settings
from itsframe.training.checkpoint import History


class Stopping(NamedTuple):
    epochs: int
    patience: int
    enough: float
    """A validation error below which there is nothing left to gain."""
    is_cap: bool = False
    """Whether `epochs` is a limit that should not be reached, and not a planned length."""

    @classmethod
    def of(cls, settings: Settings, series: int, *, validated: bool) -> Self:
        enough = settings.tolerance if settings.monitor in LOWER_IS_BETTER else -math.inf
        if settings.converge_within is None or not validated:
            return cls(settings.epochs, settings.patience, enough)
        steps = math.ceil(series / settings.batch_size)
        patience = max(settings.patience, math.ceil(CONVERGED_STEPS / steps))
        return cls(math.ceil(settings.converge_within / steps), patience, enough, is_cap=True)

    def has_converged(self, history: History) -> bool:
        waited = len(history.epochs) - history.best_epoch
        return waited >= self.patience or history.best_error < self.enough

    def is_due(self, history: History) -> bool:
        return len(history.epochs) >= self.epochs or self.has_converged(history)

    def has_capped(self, history: History) -> bool:
        return self.is_cap and bool(history.epochs) and not self.has_converged(history)
