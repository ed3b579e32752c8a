"""What moves a state between a recurrence's updates, with its gradient worked out by hand."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import final

import torch
from jaxtyping import Float
from torch import Tensor

from itsframe_plugins.layers import LOG2_E
from itsframe_plugins.numpy_ops import Array, Ops

Move = Callable[[int, Array], Array]
"""From a step's number and a state, or its gradient, to a new one."""


class Drift(ABC):
    """It serves one pass: forward through all the steps, and then perhaps back."""

    sources: tuple[Tensor, ...]
    """All that it depends on, but for the state."""
    history: tuple[Tensor, ...]
    """What it keeps for the way back. Autograd is given it, so that its memory is counted."""

    @abstractmethod
    def forward(self, ops: Ops) -> Move: ...

    @abstractmethod
    def backward(self, ops: Ops) -> Move: ...

    @abstractmethod
    def gradients(self) -> tuple[Tensor | None, ...]:
        """Of the sources, once `backward` has been through every step."""


@final
class Fade(Drift):
    """Multiplies the state by exp(-relu(rate))."""

    def __init__(self, rates: Float[Tensor, "steps batch size"]) -> None:
        self.sources = (rates,)
        self.decay = rates.detach().mul(-LOG2_E).clamp_(max=0).exp2_()
        self.faded = torch.empty_like(rates)
        self.history = self.decay, self.faded

    def forward(self, ops: Ops) -> Move:
        decay, faded = map(ops.detach, (self.decay, self.faded))
        return lambda step, state: ops.multiply(state, decay[step], out=faded[step])

    def backward(self, ops: Ops) -> Move:
        self.of_faded = torch.empty_like(self.faded)
        decay, of_faded = map(ops.detach, (self.decay, self.of_faded))

        def pull(step: int, gradient: Array) -> Array:
            of_faded[step] = gradient
            return gradient * decay[step]

        return pull

    def gradients(self) -> tuple[Tensor]:
        found = (self.of_faded * self.faded).neg_()
        return (torch.ops.aten.threshold_backward(found, *self.sources, 0, grad_input=found),)
