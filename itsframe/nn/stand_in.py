"""A batch for which a step's shapes are those of many other batches."""

import math
from collections.abc import Callable, Hashable
from itertools import starmap
from typing import Any, final

import numpy as np
from torch import Tensor

from itsframe.nn.batch import Batch

SIGNIFICANT_BITS = 3  # so that rounding adds at most a quarter


@final
class StandIn(Batch):
    """It rounds up the sizes that may be padded, and makes a GPU wait for those that may not.

    So unless a step waits, `shape` holds all that the host has learned of these series.
    """

    @classmethod
    def of(cls, batch: Batch) -> "StandIn":
        return cls(batch.store, batch.rows.clone(), batch._host_rows)

    @property
    def shape(self) -> Hashable:
        return len(self), *starmap(self._bound, self.store.bounds)

    def sizes(self, compute: Callable[[Batch], Tensor]) -> Tensor:
        return compute(self).cpu()

    def _most(self, compute: Callable[[Batch], Tensor]) -> int:
        return self._bound(compute, np.max)

    def _total(self, compute: Callable[[Batch], Tensor], *, spare: bool) -> int | None:
        return len(self) * self._bound(compute, np.mean) if spare else None

    def _bound(self, compute: Callable[[Batch], Tensor], summary: Callable[[Any], Any]) -> int:
        """On the greatest size or on the mean, neither of which `repeat` changes."""
        self.store.bounds[compute, summary] = None
        return _round_up(math.ceil(summary(super().sizes(compute).numpy())))


def _round_up(size: int) -> int:
    unit = 1 << max(size.bit_length() - SIGNIFICANT_BITS, 0)
    return size + -size % unit
