"""The interface of a method that scores links between channels."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from torch import Tensor

from itsframe.interacting.panel import Panel


class Links(NamedTuple):
    """Each is (sources, targets)."""

    scores: Tensor
    """0 for no link, and more for a surer one."""
    lags: Tensor | None = None
    """If the method selects them: the most steps back at which the source matters, or 0."""


class Method(ABC):
    plugin_kind = "method"

    def __init__(self, options: Any) -> None:
        self.options = options

    @abstractmethod
    def links(self, panel: Panel) -> Links:
        """Torch's random numbers are already seeded."""
