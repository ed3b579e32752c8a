"""Steps along a series, and how each channel was sampled in each of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int64
from torch import Tensor

from itsframe.nn.batch import Batch, spread
from itsframe.nn.observations import Observations, instants

Compute = Callable[["Timeline"], Tensor]


class Sampling(NamedTuple):
    """Each is (batch, channels) for a step, and (batch, steps, channels) for a timeline.

    Times are in the fitted unit.
    """

    counts: Tensor
    mean: Tensor
    """Of the step's observations; 0 if it has none."""
    last: Tensor
    """The last value before the step; 0 if there is none."""
    since: Tensor
    """From that value, or else from the series' start, to the end of the step."""
    elapsed: Tensor
    """The step's length. Its last dimension is 1."""

    @property
    def mask(self) -> Tensor:
        return self.counts.clamp(max=1)


class Step:
    """What a transition is given. The sampling is worked out only if it asks."""

    def __init__(
        self,
        features: Float[Tensor, "batch features"],
        time: Float[Tensor, " batch"],
        sample: Callable[[], Sampling],
    ) -> None:
        self.features, self.time, self._sample = features, time, sample

    @cached_property
    def sampling(self) -> Sampling:
        return self._sample()


class Timeline:
    """Steps that end at `time`. Each covers what came after the one before, up to its own end.

    The first covers only its own instant. A step that does not advance is padding.
    """

    def __init__(
        self, batch: Batch, time: Float[Tensor, "batch steps"], schedule: "Schedule | None" = None
    ) -> None:
        self.batch, self.time, self._schedule = batch, time, schedule

    @cached_property
    def active(self) -> Bool[Tensor, "batch steps"]:
        return self.time.diff(prepend=self.time[:, :1] - 1) > 0

    @property
    def may_be_padded(self) -> bool:
        return self._schedule is None or self._schedule.at_observations

    @cached_property
    def sampling(self) -> Sampling:
        elapsed = self.time.diff(prepend=self.time[:, :1]) * self.batch.span[:, None]
        # Each is made whole in memory, where arithmetic on it is several times as fast.
        counts, mean, last, since = self.table(_sample).movedim(2, 0).contiguous()
        return Sampling(counts, mean, last, since, elapsed[..., None])

    def steps(self, features: Float[Tensor, "batch steps features"]) -> Iterator[Step]:
        for index, row in enumerate(features.unbind(1)):
            yield Step(row, self.time[:, index], partial(self.sampling_at, index))

    def sampling_at(self, step: int) -> Sampling:
        return Sampling(*(part[:, step] for part in self.sampling))

    def steps_of(self, seen: Observations) -> Int64[Tensor, " observations"]:
        """For those of `batch.flat()`, `series * steps + step`. None may be after the last step."""
        series = torch.arange(len(self.batch), device=self.batch.device)[:, None]
        ends = instants(series, self.time + self.batch.TOLERANCE)
        return torch.searchsorted(ends.flatten(), seen.instant)

    def table(self, compute: Compute) -> Tensor:
        """`compute(self)`, which is (batch, steps, ...), from a stored table if there is one."""
        if self._schedule is None:
            return compute(self)
        stored = self.batch.stored_table(_Tabulated(self._schedule, compute))
        if stored is None:
            return compute(Timeline(self.batch, self.time))
        return stored[:, : self.time.shape[1]].index_select(0, self.batch.rows)


class Window(Timeline):
    """Some of a timeline's steps. Its first covers what came after the step before, if any."""

    def __init__(self, whole: Timeline, start: int, stop: int) -> None:
        super().__init__(whole.batch, whole.time[:, start:stop], whole._schedule)
        self._steps, self._skipped = slice(start, start + self.time.shape[1]), min(start, 1)
        self._wider = Timeline(whole.batch, whole.time[:, start - self._skipped : stop])

    @cached_property
    def sampling(self) -> Sampling:
        return Sampling(*(part[:, self._skipped :] for part in self._wider.sampling))

    def table(self, compute: Compute) -> Tensor:
        return compute(self._wider)[:, self._skipped :]

    def stored_table(self, compute: Compute) -> Tensor | None:
        """The same, if the budget has room for the whole timeline's."""
        if self._schedule is None:
            return None
        stored = self.batch.stored_table(_Tabulated(self._schedule, compute))
        return None if stored is None else stored[self.batch.rows, self._steps]


@dataclass(frozen=True)
class Schedule:
    """An even grid of `length` steps, or a step at each time that any channel was observed.

    A series with more such times than `length` keeps evenly many, each with the observations since
    the one before.
    """

    length: int
    at_observations: bool

    def __call__(self, batch: Batch) -> Timeline:
        if not self.at_observations:
            return Timeline(batch, self.times(batch), self)
        steps = batch._most(self._steps)
        return Timeline(batch, batch.table(self.times)[:, :steps], self)

    def _steps(self, batch: Batch) -> Tensor:
        return Timeline(batch, batch.table(self.times)).active.sum(dim=1)

    def times(self, batch: Batch) -> Float[Tensor, "batch steps"]:
        if not self.at_observations:
            return torch.linspace(0, 1, self.length, device=batch.device).expand(len(batch), -1)
        keys = batch.flat()[1].instant.sort().values
        keys = torch.cat([keys.new_full((1,), -1), keys])
        distinct = (keys.diff(prepend=keys[:1]) != 0).cumsum(0)
        series = torch.arange(len(batch) + 1, device=batch.device)
        before = distinct[torch.searchsorted(keys, series << 32) - 1, None]
        count = before.diff(dim=0)
        slots = spread(count, max(min(self.length, batch.store.most_times), 1))
        chosen = keys[torch.searchsorted(distinct, before[:-1] + (slots + 1).minimum(count))]
        return (chosen & 0x7FFFFFFF).int().view(torch.float32).where(count > 0, 0.5)


@dataclass(frozen=True)
class _Tabulated:
    schedule: Schedule
    compute: Compute

    def __call__(self, batch: Batch) -> Tensor:
        return self.compute(Timeline(batch, self.schedule.times(batch)))


def _sample(timeline: Timeline) -> Float[Tensor, "batch steps 4 channels"]:
    batch, time = timeline.batch, timeline.time
    edges = torch.cat([time[:, :1] - batch.TOLERANCE, time + batch.TOLERANCE], dim=1)
    counts, totals, last = batch.tally(edges)
    since = (time[:, None] - last.time) * batch.span[:, None, None]
    planes = counts, totals / counts.clamp(min=1), last.value, since
    return torch.stack([plane.transpose(1, 2) for plane in planes], dim=2)
