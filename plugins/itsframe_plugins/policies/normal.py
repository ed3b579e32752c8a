from abc import ABC

import torch
from jaxtyping import Float
from torch import Tensor

from itsframe import Batch, Policy, Profile, Rollout, UsageError
from itsframe_plugins.layers import TwoLayers
from itsframe_plugins.policies import NormalOptions


class NormalPolicy(Policy, ABC):
    """In training, a uniform moment and then normal ones. In prediction, 0.5 and then the means."""

    def __init__(
        self, options: NormalOptions, profile: Profile, state_size: int, glimpses: int
    ) -> None:
        super().__init__(options, profile, state_size, glimpses)
        if glimpses < 2:
            raise UsageError(
                "This policy chooses the later glimpses: set --model.moments to 1 or more."
            )
        self.network = TwoLayers(state_size, options.hidden, 1)

    def mean(self, states: Float[Tensor, "batch size"]) -> Float[Tensor, " batch"]:
        return self.network(states).sigmoid_().squeeze(-1)

    def spread(self, states: Float[Tensor, "batch size"]) -> Float[Tensor, " batch"] | float:
        return self.options.spread

    def forward(self, batch: Batch, glimpse: int, state: Tensor, context: Tensor | None) -> Tensor:
        if glimpse == 0:
            first = state.new_empty(len(batch))
            return first.uniform_() if self.training else first.fill_(0.5)
        return self.draw(state) if self.training else self.mean(state)

    def draw(self, state: Float[Tensor, "batch size"]) -> Float[Tensor, " batch"]:
        with torch.no_grad():  # `log_density` takes the means again, for all glimpses in one pass
            mean = self.mean(state)
            return torch.randn_like(mean).mul_(self.spread(state)).add_(mean)

    def log_density(self, rollout: Rollout) -> Float[Tensor, "choices batch"]:
        """Up to a constant, at each chosen moment as it was drawn and not as it was clamped."""
        # The states stay attached, so that the receptor also learns what shows where to look.
        states, chosen = rollout.states[:-1].flatten(0, 1), rollout.moments[1:]
        spread = self.spread(states)
        squares = torch.nn.functional.mse_loss(
            self.mean(states), chosen.flatten(), reduction="none"
        )
        density = squares * (-0.5 / spread**2)
        return (density - spread.log() if isinstance(spread, Tensor) else density).view_as(chosen)


def reward(rollout: Rollout, kind: str) -> Float[Tensor, " batch"]:
    if kind == "correct":
        return rollout.reward
    labels = rollout.batch.labels[:, None]
    return 2 * rollout.logits.detach().softmax(dim=1).gather(1, labels)[:, 0] - 1
