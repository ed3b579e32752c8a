"""Summary statistics of each channel, over several stretches of a series."""

import torch
from jaxtyping import Float
from torch import Tensor

from itsframe import Batch

STRETCHES = (0.0, 1.0), (0.0, 0.5), (0.5, 1.0), (0.0, 0.25), (0.75, 1.0)


def summarise(batch: Batch) -> Float[Tensor, "batch features"]:
    stretches = [statistics(batch, *stretch).flatten(1) for stretch in STRETCHES]
    return torch.cat([*stretches, batch.covariates], dim=1)


def statistics(batch: Batch, start: float, end: float) -> Float[Tensor, "batch channels 8"]:
    """Count, mean, spread, least, greatest, first, last and slope; NaN but for an empty count."""
    segment, seen = batch.flat(start, end)
    count = batch.count(start, end).flatten()

    def reduce(column: Tensor, how: str) -> Tensor:
        empty = column.new_full(count.shape, torch.nan)
        return empty.scatter_reduce_(0, segment, column, how, include_self=False)

    mean = reduce(seen.value, "mean")
    offset, delay = seen.value - mean[segment], seen.time - reduce(seen.time, "mean")[segment]
    slope = reduce(offset * delay, "mean") / reduce(delay**2, "mean")
    through, padded = count.cumsum(0), torch.nn.functional.pad(seen.value, (1, 1))
    ends = (padded[index].where(count > 0, torch.nan) for index in (through - count + 1, through))
    extremes = reduce(seen.value, "amin"), reduce(seen.value, "amax")
    columns = [count, mean, reduce(offset**2, "mean").sqrt(), *extremes, *ends, slope]
    return torch.stack(columns, dim=1).view(len(batch), batch.channels, -1)
