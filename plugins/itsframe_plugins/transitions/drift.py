"""What moves a state between a recurrence's updates, with its gradient worked out by hand."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import final

import torch
from jaxtyping import Float
from torch import Tensor

from itsframe_plugins.layers import LOG2_E
from itsframe_plugins.numpy_ops import Array, Ops

Move = Callable[[int, Array], None]
"""Given a step's number, it changes a state, or the state's gradient, in place."""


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
    def gradients(self, moved: Float[Tensor, "steps batch size"]) -> tuple[Tensor | None, ...]:
        """Of the sources, after `backward`'s last step. `moved` is what each move left."""


@final
class Fade(Drift):
    """Multiplies the state by exp(-relu(rate))."""

    def __init__(self, rates: Float[Tensor, "steps batch size"]) -> None:
        self.sources = (rates,)
        self.decay = rates.detach().mul(-LOG2_E).clamp_(max=0).exp2_()
        self.history = (self.decay,)

    def forward(self, ops: Ops) -> Move:
        decay = ops.detach(self.decay)

        def move(step: int, state: Array) -> None:
            state *= decay[step]

        return move

    def backward(self, ops: Ops) -> Move:
        self.of_moved = torch.empty_like(self.decay)
        decay, of_moved = map(ops.detach, (self.decay, self.of_moved))

        def pull(step: int, gradient: Array) -> None:
            of_moved[step] = gradient
            gradient *= decay[step]

        return pull

    def gradients(self, moved: Tensor) -> tuple[Tensor]:
        found = self.of_moved.mul_(moved).neg_()
        return (torch.ops.aten.threshold_backward(found, *self.sources, 0, grad_input=found),)
