from collections.abc import Iterator
from typing import final

from itsframe import Batch, Losses, Roller
from itsframe_plugins.policies.critic import CriticPolicy


@final
class ActorCritic(CriticPolicy):
    def losses(self, batch: Batch, roll: Roller) -> Iterator[Losses]:
        rollout = roll(batch)
        values = self.values(rollout)
        advantages = self.advantages(rollout, values)
        gain = self.log_density(rollout) * advantages
        yield self.terms(rollout, gain, values, values.detach() + advantages)
