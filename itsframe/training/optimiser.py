"""Fused Adam, with a moving average of the weights."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from itsframe.settings import Settings


class Optimiser:
    """Calls torch's fused kernel itself.

    `torch.optim.Adam` imports torch's compiler, which takes over a second, and its bookkeeping
    costs twice what the kernel does on a model of CAT's size.
    """

    def __init__(self, weights: Sequence[Tensor], settings: Settings, epoch_steps: int) -> None:
        self._weights, self._settings = list(weights), settings
        self._counts = torch.zeros(len(weights), device=weights[0].device)
        self._adam_state = [
            (torch.zeros_like(weight), torch.zeros_like(weight), count)
            for weight, count in zip(weights, self._counts, strict=True)
        ]
        self._average = [weight.detach().clone() for weight in weights]
        self._horizon = max(settings.averaging * epoch_steps, 1)
        self.steps = 0

    def descend(self, loss: Tensor) -> None:
        """The part of a step that keeps all its state on the device, and so can be replayed."""
        for weight in self._weights:
            weight.grad = None
        loss.backward()
        self._counts += 1
        live = []
        for weight, (mean, square, count) in zip(self._weights, self._adam_state, strict=True):
            if weight.grad is None:
                count -= 1
            else:
                live.append((weight, weight.grad, mean, square, count))
        weights, gradients, means, squares, counts = map(list, zip(*live, strict=True))
        with torch.no_grad():
            torch._fused_adam_(
                *(weights, gradients, means, squares, [], counts),
                lr=self._settings.learning_rate,
                weight_decay=self._settings.weight_decay,
                beta1=0.9,
                beta2=0.999,
                eps=1e-8,
                amsgrad=False,
                maximize=False,
            )

    def end_step(self) -> None:
        self.steps += 1
        # A short memory at first lets the average forget the random initial weights.
        share = 1 / min(1 + self.steps / 4, self._horizon)
        with torch.no_grad():
            torch._foreach_lerp_(self._average, self._weights, share)

    def tensors(self) -> dict[str, Tensor]:
        """All of its state but `steps`, to be read or written in place."""
        named = {"counts": self._counts}
        for n, (mean, square, _) in enumerate(self._adam_state):
            named |= {f"{n}.mean": mean, f"{n}.square": square, f"{n}.average": self._average[n]}
        return named

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Give the model the averaged weights for a while."""
        current = [weight.detach().clone() for weight in self._weights]
        self._assign(self._average)
        try:
            yield
        finally:
            self._assign(current)

    def _assign(self, values: list[Tensor]) -> None:
        with torch.no_grad():
            torch._foreach_copy_(self._weights, values)
