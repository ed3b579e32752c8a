from typing import final

import torch
from torch import Tensor, nn

from itsframe import Batch, Options, Profile, Timeline
from itsframe_plugins.imputers.per_channel import PerChannelImputer


@final
class Decay(PerChannelImputer):
    def __init__(self, options: Options, profile: Profile) -> None:
        super().__init__(options, profile)
        # A rate of 0 would get no gradient through the ReLU.
        self.rate = nn.Parameter(torch.ones(self.size))
        self.bias = nn.Parameter(torch.zeros(self.size))

    def forward(self, batch: Batch, times: Tensor) -> Tensor:
        return self.along(Timeline(batch, times))

    def along(self, timeline: Timeline) -> Tensor:
        seen = timeline.sampling
        kept = torch.addcmul(self.bias, seen.since, self.rate).relu_().neg().exp_()
        # Once scaled, the training mean is 0, and so is the mean of a step with no observation.
        return torch.addcmul(seen.mean, kept, seen.last * (1 - seen.mask))
