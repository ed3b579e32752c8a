from typing import final

from torch import Tensor

from itsframe import Batch
from itsframe_plugins.imputers.per_channel import PerChannelImputer


@final
class Locf(PerChannelImputer):
    fixed = True

    def forward(self, batch: Batch, times: Tensor) -> Tensor:
        before, _ = batch.neighbours(times)
        return before.value.transpose(1, 2)
