"""Summary statistics of each channel in a window. Each is worked out only if it is asked for."""

from functools import cached_property

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import pad

from itsframe import Batch


class Pools:
    """A statistic has an entry for each series and channel, and is NaN where it is undefined."""

    def __init__(self, batch: Batch, start: Tensor | float, end: Tensor | float) -> None:
        self._shape = len(batch), batch.channels, -1
        self._segment, self._seen = batch.flat(start, end, spare=True)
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
        delay = self._seen.time - self._each(self._reduce(self._seen.time, "mean"))
        return self._reduce(self._offset * delay, "mean") / self._reduce(delay**2, "mean")

    @cached_property
    def _offset(self) -> Tensor:
        return self._seen.value - self._each(self.mean)

    def _each(self, statistic: Tensor) -> Tensor:
        """For each observation, its channel's."""
        return pad(statistic, (0, 1))[self._segment]

    def _value(self, index: Tensor, column: Tensor) -> Tensor:
        values = pad(column, (1, 0), value=torch.nan)
        return values.take((index + 1) * (self.count > 0))

    def _reduce(self, column: Tensor, how: str) -> Tensor:
        empty = column.new_full((self.count.shape[0] + 1,), torch.nan)  # the last is the spare
        return empty.scatter_reduce_(0, self._segment, column, how, include_self=False)[:-1]
