"""Proximal gradient descent under a group lasso, along a path of ever heavier penalties."""

import math
from abc import ABC, abstractmethod

import torch
from jaxtyping import Float, Int64
from torch import Tensor, nn

from itsframe import Panel
from itsframe_plugins.methods import PathOptions

BATCH = 256
RATE, MOMENTUM, MEMORY = 0.01, 0.9, 0.99
LIGHTEST, HEAVIEST = 0.4, 4.0  # penalties, in standard errors of a useless link's gradient
FIRST_STAY = 10  # times the steps of the others. A link that acts only jointly needs a dense start


class Network(nn.Module, ABC):
    """One small model for each target, all evaluated at once. Each weight starts with that axis."""

    links: nn.Parameter
    """(targets, units, lags, sources): the weights that are penalised."""
    has_hubs = False
    """Whether a source that many targets use is penalised less."""
    free: Tensor
    """(targets, sources): 1 for links that are not."""

    @abstractmethod
    def forward(self, panel: Panel, rows: Int64[Tensor, " rows"]) -> Float[Tensor, ""]:
        """The loss. Its gradient in a useless link should be about 1 / sqrt(rows)."""

    def tidy(self) -> None:
        """Called after each step, to keep the later weights from growing to undo the penalty."""


def descend(network: Network, panel: Panel, rows: Tensor, options: PathOptions) -> Tensor:
    """The norms of the links, (penalties, targets, lags, sources), from the lightest one up."""
    stepper, norms = Stepper(network), list[Tensor]()
    unit = panel.observed[rows].sum(0).clamp(min=1)[:, None].rsqrt() * (1 - network.free)
    levels = torch.logspace(math.log10(LIGHTEST), math.log10(HEAVIEST), options.penalties)
    for level in levels.tolist():
        penalty = level * unit
        if network.has_hubs and norms:
            penalty /= popularity(norms[-1].norm(dim=1) * (1 - network.free)) ** 0.5
        steps = options.steps * (1 if norms else FIRST_STAY)
        for step, picks in enumerate(rows[torch.randint(len(rows), (steps, BATCH))]):
            stepper(network(panel, picks), penalty, 1 - step / steps)
        norms.append(network.links.detach().norm(dim=1))
    return torch.stack(norms)


def popularity(norms: Float[Tensor, "targets sources"]) -> Float[Tensor, " sources"]:
    """Each source's mean norm against the average. It is 1 unless they differ beyond chance."""
    use = norms.mean(0)
    chance = norms.var(0).mean() / len(norms)
    believed = (1 - 2 * chance / (use.var() + 1e-12)).clamp(0, 0.9)
    return 1 + believed * (use / (use.mean() + 1e-12) - 1)


class Stepper:
    """Adam, with one step size for all of a target's links, so that the proximal step is exact."""

    def __init__(self, network: Network) -> None:
        self._network, self._steps = network, 0
        self._weights = list(network.parameters())
        self._means = [torch.zeros_like(weight) for weight in self._weights]
        self._squares = [weight.new_zeros(len(weight)) for weight in self._weights]

    def __call__(self, loss: Tensor, penalty: Tensor, pace: float) -> None:
        gradients, self._steps = torch.autograd.grad(loss, self._weights), self._steps + 1
        with torch.no_grad():
            for weight, gradient, mean, square in zip(
                self._weights, gradients, self._means, self._squares, strict=True
            ):
                size = gradient.reshape(len(weight), -1).norm(dim=1).square_() / weight[0].numel()
                square.lerp_(size, max(1 - MEMORY, 1 / self._steps))
                rate = (RATE * pace / (square.sqrt() + 1e-6)).view(-1, *[1] * (weight.dim() - 1))
                weight.addcmul_(mean.lerp_(gradient, 1 - MOMENTUM), rate, value=-1)
                if weight is self._network.links:
                    shrink(weight, rate.view(-1, 1) * penalty)
            self._network.tidy()


def shrink(
    links: Float[Tensor, "targets units lags sources"], by: Float[Tensor, "targets #sources"]
) -> None:
    """The proximal step for nested groups: each lag with all the longer ones, from the longest.

    So a lag is exactly 0 unless all the shorter ones are in use.
    """
    squares, factors = links.square().sum(1), []
    tail = torch.zeros_like(squares[:, 0])
    for lag in reversed(squares.unbind(1)):
        norm = (lag + tail).sqrt_()
        kept = (norm - by).relu_()
        factors.append(kept / norm.clamp_(min=1e-12))
        tail = kept.square_()
    links.mul_(torch.stack(factors[::-1], dim=1).cumprod(1)[:, None])
