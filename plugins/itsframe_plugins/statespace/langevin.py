"""Stochastic-gradient Langevin dynamics on buffered subsequences (Aicher, Ma, Foti and Fox)."""

from collections.abc import Iterator

import torch
from jaxtyping import Int64
from torch import Tensor

from itsframe_plugins.statespace.events import Events
from itsframe_plugins.statespace.families import Family, Weights

PRIOR_SPREAD = 2.0
FIRST_RATE, LAST_RATE = 0.1, 0.004
MEMORY = 0.9


def buffered(family: Family, weights: Weights, events: Events, buffer: int) -> Tensor:
    """A sum whose gradient is that of the middle steps' share of the log likelihood.

    By Fisher's identity, that share is what flows through those steps' factors. The `buffer` at
    each end only informs the states.
    """
    factors, length = family.factors(weights, events), len(events.time)
    middle = slice(buffer, length - buffer)
    spliced = [
        torch.cat([part[:buffer].detach(), part[middle], part[length - buffer :].detach()])
        for part in factors
    ]
    return family.log_likelihoods(spliced).sum()


def sample(
    family: Family,
    events: Events,
    sizes: Int64[Tensor, " classes"],
    *,
    steps: int,
    subsequences: int,
    length: int,
    buffer: int,
) -> Iterator[Weights]:
    """The weights after each step. `events` hold so many steps of one class after another.

    A class's stream is taken as a ring, so that every step is as likely to be drawn.
    """
    device, firsts, ring = sizes.device, sizes.cumsum(0) - sizes, sizes.clamp(min=1)[:, None]
    weights = {k: v.to(events.value).clone() for k, v in family.initial(len(sizes)).items()}
    squares = {name: torch.zeros_like(weight) for name, weight in weights.items()}
    offsets = torch.arange(length + 2 * buffer, device=device)[:, None, None]
    for step in range(steps):
        starts = torch.randint(2**62, (len(sizes), subsequences)).to(device)
        rows = (firsts[:, None] + (starts + offsets) % ring).clamp(max=len(events.time) - 1)
        with torch.enable_grad():
            live = {name: weight.requires_grad_() for name, weight in weights.items()}
            total = buffered(family, live, events.at(rows), buffer)
            slopes = torch.autograd.grad(total, list(live.values()))
        rate = FIRST_RATE * (LAST_RATE / FIRST_RATE) ** (step / steps)
        for (name, weight), slope in zip(live.items(), slopes, strict=True):
            weight, scale = (
                weight.detach(),
                (sizes / (subsequences * length)).view(-1, *[1] * (slope.dim() - 1)),
            )
            slope = slope.nan_to_num() * scale - weight / PRIOR_SPREAD**2
            # As in RMSprop, each weight has its own step, and its noise is scaled to match.
            squares[name].lerp_(slope.square(), max(1 - MEMORY, 1 / (step + 1)))
            size = rate / (squares[name].sqrt() + 1)
            weights[name] = weight + size * slope + (2 * size).sqrt() * torch.randn_like(weight)
        yield {name: weight.clone() for name, weight in weights.items()}
