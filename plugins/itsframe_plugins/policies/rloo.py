from collections.abc import Iterator
from typing import final

from itsframe import Batch, Losses, Roller
from itsframe_plugins.policies import RlooOptions
from itsframe_plugins.policies.normal import NormalPolicy, reward


@final
class Rloo(NormalPolicy):
    options: RlooOptions

    def losses(self, batch: Batch, roll: Roller) -> Iterator[Losses]:
        count = self.options.rollouts
        rollout = roll(batch.repeat(count))
        rewards = reward(rollout, self.options.reward).view(count, -1)
        advantage = rewards - (rewards.sum(dim=0) - rewards) / (count - 1)
        gain = self.log_density(rollout).sum(dim=0) * advantage.flatten()
        yield {
            "classification": rollout.cross_entropy,
            "policy": -self.options.weight * gain.mean(),
        }
