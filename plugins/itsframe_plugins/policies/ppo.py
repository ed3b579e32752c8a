from collections.abc import Iterator
from typing import final

import torch

from itsframe import Batch, Losses, Roller
from itsframe_plugins.policies import PpoOptions
from itsframe_plugins.policies.critic import CriticPolicy

LARGEST_LOG_RATIO = 5.0  # the clip does not bound a bad moment that has become far more likely


@final
class Ppo(CriticPolicy):
    options: PpoOptions

    def losses(self, batch: Batch, roll: Roller) -> Iterator[Losses]:
        rollout, clip = roll(batch), self.options.clip
        values, density = self.values(rollout), self.log_density(rollout)
        advantages, drawn_at = self.advantages(rollout, values), density.detach()
        targets = values.detach() + advantages
        for update in range(self.options.updates):
            if update:
                rollout = roll(batch, rollout.moments)
                values, density = self.values(rollout), self.log_density(rollout)
            ratio = (density - drawn_at).clamp(max=LARGEST_LOG_RATIO).exp()
            gain = torch.minimum(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages)
            yield self.terms(rollout, gain, values, targets)
