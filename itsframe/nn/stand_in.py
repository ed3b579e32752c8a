"""A batch for which a step's shapes are those of many other batches."""

from collections.abc import Callable, Hashable
from typing import final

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
        return len(self), *map(self._bounds, self.store.sizes)

    def sizes(self, compute: Callable[[Batch], Tensor]) -> Tensor:
        return compute(self).cpu()

    def _most(self, compute: Callable[[Batch], Tensor]) -> int:
        return self._bounds(compute)[0]

    def _total(self, compute: Callable[[Batch], Tensor], *, spare: bool) -> int | None:
        return len(self) * self._bounds(compute)[1] if spare else None

    def _bounds(self, compute: Callable[[Batch], Tensor]) -> tuple[int, int]:
        """On the greatest size and on the mean, neither of which `repeat` changes."""
        sizes = super().sizes(compute).numpy()
        return _round_up(int(sizes.max())), _round_up(-(-int(sizes.sum()) // len(sizes)))


def _round_up(size: int) -> int:
    unit = 1 << max(size.bit_length() - SIGNIFICANT_BITS, 0)
    return size + -size % unit
