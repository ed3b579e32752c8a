from collections.abc import Iterator
from typing import final

import torch
from jaxtyping import Float
from torch import Tensor, nn

from itsframe import Batch, Losses, Policy, Profile, Roller
from itsframe_plugins.layers import TwoLayers
from itsframe_plugins.policies import ReinforceOptions


@final
class Reinforce(Policy):
    options: ReinforceOptions

    def __init__(
        self, options: ReinforceOptions, profile: Profile, state_size: int, glimpses: int
    ) -> None:
        super().__init__(options, profile, state_size, glimpses)
        self.network = TwoLayers(state_size, options.hidden, 1)
        self.baseline = TwoLayers(state_size, options.hidden, 1) if options.baseline else None

    def mean(self, states: Float[Tensor, "batch size"]) -> Float[Tensor, " batch"]:
        return self.network(states).sigmoid_().squeeze(-1)

    def forward(self, batch: Batch, glimpse: int, state: Tensor, context: Tensor | None) -> Tensor:
        if glimpse == 0:
            first = state.new_empty(len(batch))
            return first.uniform_() if self.training else first.fill_(0.5)
        with torch.no_grad():  # `losses` takes the means again, for all glimpses in one pass
            mean = self.mean(state)
        return torch.normal(mean, self.options.spread) if self.training else mean

    def losses(self, batch: Batch, roll: Roller) -> Iterator[Losses]:
        rollout = roll(batch)
        terms = {"classification": rollout.cross_entropy}
        # The states stay attached, so that the receptor also learns what shows where to look.
        states, chosen = rollout.states[:-1].flatten(0, 1), rollout.moments[1:]
        advantage = reward = rollout.reward.expand_as(chosen).flatten()
        if self.baseline is not None:
            expected = self.baseline(states.detach()).squeeze(-1)
            terms["baseline"] = nn.functional.mse_loss(expected, reward)
            advantage = reward - expected.detach()
        # A normal's -log density, less its constant, at the moment as drawn and not as clamped.
        squares = nn.functional.mse_loss(self.mean(states), chosen.flatten(), reduction="none")
        scale = self.options.weight / (2 * self.options.spread**2 * len(batch))
        yield terms | {"policy": squares.dot(advantage * scale)}
