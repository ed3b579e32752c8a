from typing import final

from torch import Tensor

from itsframe import Batch
from itsframe_plugins.imputers.per_channel import PerChannelImputer


@final
class LinearImputer(PerChannelImputer):
    fixed = interpolates = True

    def forward(self, batch: Batch, times: Tensor) -> Tensor:
        return batch.interpolate(times)
