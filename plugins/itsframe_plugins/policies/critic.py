"""What the actor-critic methods share."""

from abc import ABC

import torch
from jaxtyping import Float
from torch import Tensor, nn

from itsframe import Losses, Profile, Rollout
from itsframe_plugins.layers import TwoLayers
from itsframe_plugins.policies import CriticOptions
from itsframe_plugins.policies.normal import NormalPolicy, reward

SPREAD_RANGE = 4.0


class CriticPolicy(NormalPolicy, ABC):
    """The state sets the spread as well as the mean, and a critic values each state."""

    traces: Tensor

    def __init__(
        self, options: CriticOptions, profile: Profile, state_size: int, glimpses: int
    ) -> None:
        super().__init__(options, profile, state_size, glimpses)
        self.widening = nn.Linear(state_size, 1)
        self.critic = TwoLayers(state_size, options.hidden, 1)
        choice = torch.arange(glimpses - 1)
        traces = (options.trace ** (choice - choice[:, None]).clamp(min=0)).triu()
        self.register_buffer("traces", traces, persistent=False)

    def spread(self, states: Float[Tensor, "batch size"]) -> Float[Tensor, " batch"]:
        return self.options.spread * SPREAD_RANGE ** self.widening(states).squeeze(-1).tanh()

    def values(self, rollout: Rollout) -> Float[Tensor, "choices batch"]:
        """The reward that the critic expects before each choice."""
        states = rollout.states.detach()[:-1]
        return self.critic(states.flatten(0, 1)).view(states.shape[:2])

    def advantages(
        self, rollout: Rollout, values: Float[Tensor, "choices batch"]
    ) -> Float[Tensor, "choices batch"]:
        """Generalised advantage estimates, for a reward that comes only at the end."""
        outcome = reward(rollout, self.options.reward)
        return self.traces @ values.detach().diff(dim=0, append=outcome[None])

    def terms(self, rollout: Rollout, gain: Tensor, values: Tensor, targets: Tensor) -> Losses:
        entropy = self.spread(rollout.states[:-1].flatten(0, 1)).log()  # less a constant
        scale = -self.options.weight / len(rollout.batch)
        return {
            "classification": rollout.cross_entropy,
            "policy": scale * gain.sum(),
            "entropy": scale * self.options.entropy * entropy.sum(),
            "critic": nn.functional.mse_loss(values, targets),
        }
