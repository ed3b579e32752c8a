"""State-space models in continuous time. Arrays are (steps, classes, streams, ...)."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import final

import torch
from torch import Tensor

from itsframe_plugins.statespace.events import Events
from itsframe_plugins.statespace.gaussian import Evidence, log_likelihoods
from itsframe_plugins.statespace.prefix import Parts, prefixes

LEAST_VARIANCE = 1e-3
Weights = dict[str, Tensor]


class Family(ABC):
    """Each weight starts with an axis of classes. It is unconstrained, and about 1 in size."""

    def __init__(self, states: int, channels: int) -> None:
        self.states, self.channels = states, channels

    @abstractmethod
    def initial(self, classes: int) -> Weights: ...

    @abstractmethod
    def factors(self, weights: Weights, events: Events) -> Sequence[Tensor]:
        """Each step's transition, and what its observations say of the state."""

    @abstractmethod
    def log_likelihoods(self, factors: Sequence[Tensor]) -> Tensor:
        """Of each step, given those before it."""


@final
class Markov(Family):
    """A chain that jumps at given rates. With `memory`, each state's channels also revert to their
    means as damped oscillators do, from their last values."""

    def __init__(self, states: int, channels: int, *, memory: bool) -> None:
        super().__init__(states, channels)
        self.memory = memory

    def initial(self, classes: int) -> Weights:
        def draw(*shape: int) -> Tensor:
            return torch.randn(self.states, *shape).expand(classes, -1, -1) * 0.5

        levels = torch.linspace(-1, 1, self.states)[:, None] * torch.randn(self.channels).sign()
        names = "log_variance", *(("log_damping", "turn") if self.memory else ())
        weights = {"log_rates": draw(self.states), "mean": levels + draw(self.channels) / 2}
        return weights | {name: draw(self.channels) for name in names}

    def factors(self, weights: Weights, events: Events) -> Sequence[Tensor]:
        def own(weight: Tensor) -> Tensor:
            return events.own(weight.mT).mT

        mean, variance = own(weights["mean"]), own(weights["log_variance"].sub(1).exp())
        columns = events.value, events.mask, events.last, events.since
        value, mask, last, since = (part[..., None, :] for part in columns)
        if self.memory:
            damping = (own(-(weights["log_damping"] - 1).exp()) * since).exp()
            kept = damping * (own(weights["turn"]) * since).cos()
            mean, variance = mean + kept * (last - mean), variance * (1 - kept.square())
        variance = variance + LEAST_VARIANCE
        misfit = ((value - mean).square() / variance + (2 * math.pi * variance).log()) * mask
        return transitions(self.generator(weights), events.elapsed), misfit.sum(-1) / -2

    def generator(self, weights: Weights) -> Tensor:
        rates = (weights["log_rates"] - 4).exp()
        return rates - rates.sum(2).diag_embed()

    def log_likelihoods(self, factors: Sequence[Tensor]) -> Tensor:
        transition, emission = factors
        before = self._filtered(transition, emission).roll(1, 0)
        return ((before[..., None] * transition).sum(-2).log() + emission).logsumexp(-1)

    def posterior(self, factors: Sequence[Tensor]) -> Tensor:
        """Each state's probability at each step: the log likelihood's slope in its emission."""
        with torch.enable_grad():
            emission = factors[1].detach().requires_grad_()
            total = self.log_likelihoods([factors[0], emission]).sum()
            return torch.autograd.grad(total, emission)[0]

    def _filtered(self, transition: Tensor, emission: Tensor) -> Tensor:
        def combine(earlier: Parts, later: Parts) -> Parts:
            product = earlier[0] @ later[0]
            return [product / product.sum((-2, -1), keepdim=True)]

        (products,) = prefixes(combine, [transition * emission.softmax(-1)[..., None, :]])
        return torch.nn.functional.normalize(products.sum(-2), p=1, dim=-1, eps=1e-30)


def transitions(generator: Tensor, elapsed: Tensor) -> Tensor:
    """exp(generator * elapsed) for every step, from one eigendecomposition of each class's."""
    roots, vectors = torch.linalg.eig(generator.cpu().double())
    modes = (vectors.mT[..., None] * vectors.inverse()[:, :, None]).flatten(2)
    decay, turn, real, imaginary = (
        part.to(elapsed)[:, None] for part in (roots.real, roots.imag, modes.real, modes.imag)
    )
    size, angle = (decay.clamp(max=0) * elapsed[..., None]).exp(), turn * elapsed[..., None]
    waves, parts = (
        torch.cat([size * angle.cos(), size * angle.sin()], -1),
        torch.cat([real, -imaginary], 2),
    )
    matrices = torch.einsum("tcsk,ckm->tcsm", waves, parts[:, 0])
    return matrices.unflatten(-1, generator.shape[1:]).clamp(min=1e-12)


@final
class Linear(Family):
    """The state is `states` // 2 damped oscillators, and the channels are noisy mixtures of it."""

    def initial(self, classes: int) -> Weights:
        pairs = self.states // 2
        weights = {
            "log_damping": torch.linspace(-1, 1, pairs),
            "turn": torch.linspace(0.2, 1, pairs),
            "loadings": torch.randn(self.channels, 2 * pairs) * 0.5 / pairs**0.5,
            "mean": torch.zeros(self.channels),
            "log_variance": torch.zeros(self.channels),
        }
        return {name: weight.expand(classes, *weight.shape) for name, weight in weights.items()}

    def factors(self, weights: Weights, events: Events) -> Sequence[Tensor]:
        elapsed = events.elapsed[..., None]
        size = (-(weights["log_damping"][:, None] - 2).exp() * elapsed).exp()
        angle = weights["turn"][:, None] * elapsed / 2
        cos, sin = (size * angle.cos()).diag_embed(), (size * angle.sin()).diag_embed()
        move = torch.cat([torch.cat([cos, -sin], -1), torch.cat([sin, cos], -1)], -2)
        variance = events.own(weights["log_variance"].sub(1).exp() + LEAST_VARIANCE)
        error, weight = events.value - events.own(weights["mean"]), events.mask / variance
        misfit = weight * error.square() + events.mask * (2 * math.pi * variance).log()
        loadings = events.own(weights["loadings"])
        pull = torch.einsum("tcsn,tcsnk->tcsk", weight * error, loadings)[..., None]
        squares = loadings[..., None] * loadings[..., None, :]
        return move, misfit.sum(-1) / -2, pull, torch.einsum("tcsn,tcsnjk->tcsjk", weight, squares)

    def log_likelihoods(self, factors: Sequence[Tensor]) -> Tensor:
        return log_likelihoods(factors[0], Evidence(*factors[1:]))
