"""What a batch's look-ups return. Each column is gathered only if it is read."""

from functools import cached_property

import torch
from torch import Tensor

from itsframe.nn.store import Store


class Observations:
    """Observations picked from a store. Entries where `mask` is false read as 0.

    `series` is each one's place among the batch's `rows`.
    """

    def __init__(
        self, store: Store, rows: Tensor, index: Tensor, mask: Tensor, series: Tensor
    ) -> None:
        self.mask = mask
        self._store, self._index, self._rows = store, index * mask, rows[series]
        self._series = series

    @cached_property
    def time(self) -> Tensor:
        store = self._store
        ticks = (store.keys.take(self._index) & store.tick_mask) - store.origin[self._rows]
        return ticks / store.span_ticks[self._rows] * self.mask

    @property
    def instant(self) -> Tensor:
        return instants(self._series, self.time)

    @cached_property
    def value(self) -> Tensor:
        return self._store.values.take(self._index)

    @cached_property
    def raw_value(self) -> Tensor:
        """Values in the data's own units."""
        return self._store.raw_values[self._index]

    @cached_property
    def uncertainty(self) -> Tensor | None:
        """In the data's own units, if the data has any."""
        column = self._store.uncertainties
        return None if column is None else column[self._index]


def instants(series: Tensor, time: Tensor) -> Tensor:
    """Integers that sort as (series, time): the bits of floats from 0 up sort as the floats do."""
    return (series << 32) + time.detach().contiguous().view(torch.int32)
