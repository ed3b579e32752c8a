"""Series as one stream of the instants at which anything was observed."""

from typing import NamedTuple

import torch
from torch import Tensor

from itsframe import Batch

FOREVER = 1e7  # in usual gaps: the time before a series, or before a channel's first value


class Events(NamedTuple):
    """Each starts with an axis of steps. Durations are in the busiest channel's usual gaps."""

    series: Tensor
    time: Tensor
    elapsed: Tensor
    value: Tensor
    """This and the rest end with an axis of channels."""
    mask: Tensor
    last: Tensor
    since: Tensor

    @classmethod
    def of(cls, batch: Batch) -> "Events":
        segment, seen = batch.flat()
        owner, channel = segment // batch.channels, segment % batch.channels
        keys, step = seen.instant.unique(return_inverse=True)
        series, time = keys >> 32, seen.time.new_empty(len(keys)).scatter_(0, step, seen.time)
        unit = batch.span * max(*batch.store.profile.mean_counts, 1)

        def gaps(time: Tensor, track: Tensor, series: Tensor) -> Tensor:
            follows = track.diff(prepend=track[:1] - 1) == 0
            return (
                (time.diff(prepend=time[:1]) * unit[series])
                .where(follows, FOREVER)
                .clamp(max=FOREVER)
            )

        since = gaps(seen.time, segment, owner)
        columns = seen.value, torch.ones_like(since), seen.value.roll(1) * (since < FOREVER), since
        dense = since.new_zeros(len(keys), batch.channels, len(columns))
        dense[step, channel] = torch.stack(columns, dim=1)
        return cls(series, time, gaps(time, series, series), *dense.unbind(2))

    def at(self, steps: Tensor) -> "Events":
        """These steps as a stream of their own, which starts afresh."""
        found = Events(*(part[steps] for part in self))
        found.elapsed[:1] = FOREVER
        return found
