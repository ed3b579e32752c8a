"""Series as one stream of the instants at which anything was observed."""

from typing import NamedTuple

import torch
from torch import Tensor

from itsframe import Batch

FOREVER = 1e7  # in usual gaps: the time before a series, or before a channel's first value
SPARSE = 4  # times as many channels as are ever observed at once


class Events(NamedTuple):
    """Each starts with an axis of steps. Durations are in the busiest channel's usual gaps."""

    series: Tensor
    time: Tensor
    elapsed: Tensor
    value: Tensor
    """This and the rest end with an axis of slots."""
    mask: Tensor
    last: Tensor
    since: Tensor
    channel: Tensor
    """That of each slot, if a step has slots only for what it observed. Else it is empty, and
    every channel has its own."""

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
        # Of a channel's observations that float32 cannot tell apart in time, the last counts.
        cell = step * batch.channels + channel
        kept = cell.diff(append=cell[-1:] + 1) != 0
        step, channel, stacked = step[kept], channel[kept], torch.stack(columns, dim=1)[kept]
        slot, slots = _places_among_equals(step, len(keys))
        if not (is_sparse := slots * SPARSE <= batch.channels):
            slot, slots = channel, batch.channels
        filled, names = (
            since.new_zeros(len(keys), slots, len(columns)),
            keys.new_zeros(len(keys), slots * is_sparse),
        )
        filled[step, slot] = stacked
        if is_sparse:
            names[step, slot] = channel
        return cls._make([series, time, gaps(time, series, series), *filled.unbind(2), names])

    def own(self, weight: Tensor) -> Tensor:
        """From (classes, channels, ...) to each slot's: (steps, classes, streams, slots, ...)."""
        if not self.channel.shape[-1]:
            return weight[None, :, None]
        return weight[torch.arange(len(weight), device=weight.device)[:, None, None], self.channel]

    def at(self, steps: Tensor) -> "Events":
        """These steps as a stream of their own, which starts afresh."""
        found = Events(*(part[steps] for part in self))
        found.elapsed[:1] = FOREVER
        return found


def _places_among_equals(step: Tensor, steps: int) -> tuple[Tensor, int]:
    """0, 1, 2... for the observations of each step, and the most that any has."""
    counts, order = step.bincount(minlength=max(steps, 1)), step.argsort(stable=True)
    places = order.argsort() - (counts.cumsum(0) - counts)[step]
    return places, max(int(counts.max()), 1)
