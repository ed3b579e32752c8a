"""Summary statistics of each channel in a window. Each is worked out only if it is asked for."""

from functools import cached_property

import torch
from jaxtyping import Float
from torch import Tensor

from itsframe import Batch


class Pools:
    """A statistic has an entry for each series and channel, and is NaN where it is undefined."""

    def __init__(self, batch: Batch, start: Tensor | float, end: Tensor | float) -> None:
        self._shape = len(batch), batch.channels, -1
        self._segment, self._seen = batch.flat(start, end)
        self.count = batch.count(start, end).flatten()

    def stack(self, *names: str) -> Float[Tensor, "batch channels names"]:
        return torch.stack([getattr(self, name) for name in names], dim=1).view(self._shape)

    @cached_property
    def mean(self) -> Tensor:
        return self._reduce(self._seen.value, "mean")

    @property
    def spread(self) -> Tensor:
        return self._reduce(self._offset**2, "mean").sqrt()

    @property
    def least(self) -> Tensor:
        return self._reduce(self._seen.value, "amin")

    @property
    def greatest(self) -> Tensor:
        return self._reduce(self._seen.value, "amax")

    @property
    def first(self) -> Tensor:
        return self._value(self.count.cumsum(0) - self.count, self._seen.value)

    @property
    def last(self) -> Tensor:
        return self._value(self.count.cumsum(0) - 1, self._seen.value)

    @property
    def slope(self) -> Tensor:
        delay = self._seen.time - self._reduce(self._seen.time, "mean")[self._segment]
        return self._reduce(self._offset * delay, "mean") / self._reduce(delay**2, "mean")

    @cached_property
    def _offset(self) -> Tensor:
        return self._seen.value - self.mean[self._segment]

    def _value(self, index: Tensor, column: Tensor) -> Tensor:
        values = torch.cat([column.new_full((1,), torch.nan), column])
        return values.take((index + 1) * (self.count > 0))

    def _reduce(self, column: Tensor, how: str) -> Tensor:
        empty = column.new_full(self.count.shape, torch.nan)
        return empty.scatter_reduce_(0, self._segment, column, how, include_self=False)
