from collections.abc import Iterator
from typing import final

from torch import nn

from itsframe import Batch, Losses, Profile, Roller
from itsframe_plugins.layers import TwoLayers
from itsframe_plugins.policies import ReinforceOptions
from itsframe_plugins.policies.normal import NormalPolicy


@final
class Reinforce(NormalPolicy):
    options: ReinforceOptions

    def __init__(
        self, options: ReinforceOptions, profile: Profile, state_size: int, glimpses: int
    ) -> None:
        super().__init__(options, profile, state_size, glimpses)
        self.baseline = TwoLayers(state_size, options.hidden, 1) if options.baseline else None

    def losses(self, batch: Batch, roll: Roller) -> Iterator[Losses]:
        rollout = roll(batch)
        terms = {"classification": rollout.cross_entropy}
        advantage = reward = rollout.reward.expand_as(rollout.moments[1:]).flatten()
        if self.baseline is not None:
            expected = self.baseline(rollout.states.detach()[:-1].flatten(0, 1)).squeeze(-1)
            terms["baseline"] = nn.functional.mse_loss(expected, reward)
            advantage = reward - expected.detach()
        weights = advantage * (-self.options.weight / len(batch))
        yield terms | {"policy": self.log_density(rollout).flatten().dot(weights)}
