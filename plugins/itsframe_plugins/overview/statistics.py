"""Each channel's statistics, over the whole series and over parts of it."""

from functools import cached_property
from typing import final

import torch
from jaxtyping import Float
from torch import Tensor

from itsframe import Batch
from itsframe_plugins.chunks import in_chunks
from itsframe_plugins.pools import Pools

PARTS = (0.0, 0.5), (0.5, 1.0), (0.0, 0.25), (0.75, 1.0)
OF_PARTS = "count", "mean", "spread", "least", "greatest", "slope"
QUANTILES = 0.05, 0.25, 0.5, 0.75, 0.95
RECENCY = 4.0


def statistics(batch: Batch) -> Float[Tensor, "batch features"]:
    """Not finite where undefined."""
    return in_chunks(batch, _statistics, batch.count().sum(1) + 16 * batch.channels)


def _statistics(batch: Batch) -> Tensor:
    whole = Whole(batch, 0.0, 1.0)
    columns = [*whole.distribution(), *whole.movement(), *whole.timing()]
    found = [
        whole.stack(*OF_PARTS, "first", "last"),
        torch.stack(columns, dim=1).view(len(batch), batch.channels, -1),
        *(Pools(batch, *part).stack(*OF_PARTS) for part in PARTS),
    ]
    return torch.cat(found, dim=2).flatten(1)


@final
class Whole(Pools):
    def distribution(self) -> list[Tensor]:
        low, lower, median, upper, high = quantiles = self._quantiles()
        scaled, reach = self._offset / self._each(_unless_tiny(self.spread)), high - low
        return [
            *(*quantiles, upper - lower, reach, self.greatest - self.least),
            *(part / _unless_tiny(reach) for part in (upper - lower, median - low)),
            *(self._reduce(scaled**power, "mean") for power in (3, 4)),
        ]

    def movement(self) -> list[Tensor]:
        step, time, value = self._steps(self._seen.value), self._seen.time, self._seen.value
        size, usual = self._per_step(step.abs()), _unless_tiny(self._per_step(step**2).sqrt())
        recent = (RECENCY * time).exp()
        return [
            *(size, size / usual, usual / self.spread, self._per_step(step**3) / usual**3),
            self._per_step((step > 0).float()),
            self.last - self.first,
            self._reduce(value * recent, "sum") / self._reduce(recent, "sum"),
        ]

    def timing(self) -> list[Tensor]:
        time = self._seen.time
        places = [self._reduce(time, how) for how in ("amin", "amax", "mean")]
        return [*places, self._reduce(self._steps(time), "amax")]

    @cached_property
    def _follows(self) -> Tensor:
        return self._segment.diff(prepend=self._segment[:1] - 1) == 0

    def _steps(self, column: Tensor) -> Tensor:
        return (column - column.roll(1)) * self._follows

    def _per_step(self, column: Tensor) -> Tensor:
        return self._reduce(column, "sum") / (self.count - 1)

    def _quantiles(self) -> tuple[Tensor, ...]:
        # A float's bits, with a negative one's reversed, sort as it does. So one sort serves all.
        bits = self._seen.value.view(torch.int32).long()
        order = (self._segment * 2**32 + bits.where(bits >= 0, -1 - (bits & 2**31 - 1))).argsort()
        shares = torch.tensor(QUANTILES, device=order.device)[:, None]
        place, first = shares * (self.count - 1), self.count.cumsum(0) - self.count
        below, above = (
            self._value(first + rounded.long(), self._seen.value[order])
            for rounded in (place.floor(), place.ceil())
        )
        return below.lerp(above, place.frac()).unbind()


def _unless_tiny(divisor: Tensor) -> Tensor:
    """A ratio of rounding errors is no statistic."""
    return divisor.where(divisor > 1e-5, torch.nan)
