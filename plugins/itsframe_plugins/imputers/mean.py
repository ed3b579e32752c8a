from typing import final

from torch import Tensor

from itsframe import Batch, Timeline
from itsframe_plugins.imputers.per_channel import PerChannelImputer


@final
class MeanImputer(PerChannelImputer):
    fixed = True

    def forward(self, batch: Batch, times: Tensor) -> Tensor:
        return Timeline(batch, times).sampling.mean  # once scaled, the training mean is 0
