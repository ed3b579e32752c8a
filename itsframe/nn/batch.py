"""Some series of a store, with vectorised look-ups.

Times here are fractions of each series' span: 0 is its start and 1 its end.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar

import torch
from jaxtyping import Float, Int64
from torch import Tensor
from torch.nn.functional import pad

from itsframe.nn.observations import Observations
from itsframe.nn.store import SUM_UNIT, Store

CHUNK_BYTES = 2**22
CHUNK_SERIES = 256

Result = TypeVar("Result")
Edge = Float[Tensor, " batch"] | Float[Tensor, "batch channels"] | float


class Neighbour(NamedTuple):
    """The nearest observation on one side of each query, as (batch, channels, queries).

    Where there is none, `value` is 0 and `distance` reaches to the series' edge.
    """

    exists: Tensor
    distance: Tensor
    value: Tensor


class Batch:
    TOLERANCE = 2**-22
    """An observation this near a time is on it, whichever way float32 rounded."""

    def __init__(
        self,
        store: Store,
        rows: Int64[Tensor, " batch"],
        host_rows: Int64[Tensor, " batch"] | None = None,
    ) -> None:
        self.store, self.rows, self.device = store, rows, store.device
        self._host_rows = host_rows  # only in training on a GPU
        self.channels, self._channel_keys = len(store.profile.channels), store.channel_keys
        self._results: dict[object, Any] = {}

    @classmethod
    def split(cls, store: Store, size: int, *, shuffle: bool = False) -> Iterator["Batch"]:
        """All of a store's series, `size` at a time."""
        # Drawn on the CPU, so that a seed gives the same batches on every device.
        rows = torch.randperm(len(store)) if shuffle else torch.arange(len(store))
        parts = zip(rows.to(store.device).split(size), rows.split(size), strict=True)
        return (
            cls(store, part, host if shuffle and store.is_remote else None) for part, host in parts
        )

    def __len__(self) -> int:
        return self.rows.shape[0]

    def repeat(self, times: int) -> "Batch":
        host_rows = None if self._host_rows is None else self._host_rows.repeat(times)
        return type(self)(self.store, self.rows.repeat(times), host_rows)

    def of_channel(self, channel: int) -> "Batch":
        """For look-ups in that channel alone, and not for tables."""
        narrow = Batch(self.store, self.rows)
        narrow.channels, narrow._channel_keys = 1, self._channel_keys[channel : channel + 1]
        return narrow

    @cached_property
    def labels(self) -> Int64[Tensor, " batch"]:
        return self.store.labels[self.rows]

    @cached_property
    def span(self) -> Float[Tensor, " batch"]:
        """Each series' length in the fitted time unit. Multiply by it to get elapsed time."""
        return self.store.span[self.rows]

    @cached_property
    def covariates(self) -> Float[Tensor, "batch covariates"]:
        """The scaled static covariates (0 where unknown), then the span on a log scale."""
        return self.store.covariates[self.rows]

    def neighbours(
        self,
        times: Float[Tensor, "batch queries"],
        inclusive: Literal["before", "after"] = "before",
        skip: int = 0,
    ) -> tuple[Neighbour, Neighbour]:
        """Each channel's last observation before each time, and its first one after.

        One that is on the time itself counts for the `inclusive` side. `skip` passes over so many.
        """
        segment, first, last, *_ = self._frame
        times, lean = times[:, None], self.TOLERANCE if inclusive == "before" else -self.TOLERANCE
        after, query = self._rank(times + lean, segment), segment + self._ticks(times)
        # Distances come from integers, which keeps close neighbours apart; this adds the gradient.
        nudge = times - times.detach()
        earlier, later = after - 1, after
        if skip:
            earlier = (earlier - skip).clamp(min=0)
            later = (later + skip).clamp(max=self.store.keys.shape[0] - 1)
        return (
            self._neighbour(earlier, segment + first, -1, query, nudge),
            self._neighbour(later, segment + last, +1, query, nudge),
        )

    def interpolate(
        self, times: Float[Tensor, "batch queries"]
    ) -> Float[Tensor, "batch queries channels"]:
        """Linear between a channel's observations, flat beyond them, and 0 if it has none."""
        before, after = self.neighbours(times)
        gap = (before.distance + after.distance).clamp(min=1e-12)
        weight = torch.where(before.exists & after.exists, before.distance / gap, after.exists)
        return torch.lerp(before.value, after.value, weight).transpose(1, 2)

    def count(self, start: Edge = 0.0, end: Edge = 1.0) -> Int64[Tensor, "batch channels"]:
        """Observations from `start` to `end`, both included."""
        return self._window(start, end)[1]

    def totals(
        self, channel: Int64[Tensor, "#batch rows"], edges: Float[Tensor, "batch rows edges"]
    ) -> tuple[Float[Tensor, "batch rows edges-1"], Float[Tensor, "batch rows edges-1"]]:
        """The count and the sum of a channel's values after each edge, up to the next.

        The cost does not depend on how many there are.
        """
        segment = self._frame[0].gather(1, channel.expand(len(self), -1)[..., None])
        return self._between(self._rank(edges.clamp(-1, 2), segment))

    def tally(
        self, edges: Float[Tensor, "batch edges"]
    ) -> tuple[
        Float[Tensor, "batch channels bins"], Float[Tensor, "batch channels bins"], Observations
    ]:
        """The same for every channel, and its last observation before each bin."""
        segment, first, *_ = self._frame
        index = self._rank(edges[:, None], segment)
        before = index[..., :-1] - 1
        exists = self.store.keys.take(before) >= segment + first
        return *self._between(index), Observations(
            self.store, self.rows, before, exists, self._each_series
        )

    def padded(
        self, start: Edge = 0.0, end: Edge = 1.0, *, length: int | None = None
    ) -> Observations:
        """A window's observations as (batch, channels, length), in time order.

        A channel with more than `length` is thinned evenly. Without `length` the fullest channel
        sets it, and a GPU must wait for the host to learn that.
        """
        low, count = (part[..., None] for part in self._window(start, end))
        length = max(int(count.max()), 1) if length is None else length
        slots = spread(count, length)
        return Observations(self.store, self.rows, low + slots, slots < count, self._each_series)

    def flat(
        self, start: Edge = 0.0, end: Edge = 1.0, *, spare: bool = False
    ) -> tuple[Int64[Tensor, " observations"], Observations]:
        """Each observation's `series * channels + channel`, and the observations, unpadded.

        A GPU must wait for the host to learn how many are in a window, unless `spare` lets it add
        masked entries of one more segment.
        """
        low, count = (part.flatten() for part in self._window(start, end))
        is_whole = not any(map(torch.is_tensor, (start, end))) and (start, end) == (0, 1)
        segments, length = count.shape[0], None
        if self._host_rows is not None and (is_whole or spare):
            length = self._total(_lengths, spare=spare)
        if length is not None:
            low, count = pad(low, (0, 1)), torch.cat([count, length - count.sum(0, keepdim=True)])
        segment = torch.repeat_interleave(count, output_size=length)
        index = (low - count.cumsum(0) + count)[segment]
        index += torch.arange(segment.shape[0], device=self.device)
        series = (segment // self.channels).clamp(max=len(self) - 1)
        return segment, Observations(self.store, self.rows, index, segment < segments, series)

    def sizes(self, compute: Callable[["Batch"], Tensor]) -> Int64[Tensor, " batch"]:
        """`compute(self)`, a count for each series, on the host. It is as a table's method is.

        In training, reading it does not make a GPU wait.
        """
        if self._host_rows is None:
            return compute(self).cpu()
        if compute not in self.store.sizes:
            parts = map(compute, Batch.split(self.store, CHUNK_SERIES))
            self.store.sizes[compute] = torch.cat(list(parts)).cpu()
        return self.store.sizes[compute][self._host_rows]

    def once(self, compute: Callable[["Batch"], Result]) -> Result:
        """`compute(self)`, remembered for this batch. It must depend on nothing that is learned."""
        if compute not in self._results:
            self._results[compute] = compute(self)
        return self._results[compute]

    def table(self, compute: Callable[["Batch"], Tensor]) -> Tensor:
        """`compute(self)`, read from the stored table if there is one."""
        stored = self.stored_table(compute)
        return self.once(compute) if stored is None else stored[self.rows]

    def stored_table(self, compute: Callable[["Batch"], Tensor]) -> Tensor | None:
        """`compute` over the whole store, to be indexed by `rows`; None if it is over budget.

        `compute` is a method that gives one row a series and depends on nothing that is learned.
        """
        if compute not in self.store.tables:
            self.store.tables[compute] = _tabulate(self.store, compute)
        return self.store.tables[compute]

    def _neighbour(
        self, index: Tensor, edge: Tensor, sign: int, query: Tensor, nudge: Tensor
    ) -> Neighbour:
        key, span_ticks = self.store.keys.take(index), self._frame[-1]
        exists = key <= edge if sign > 0 else key >= edge
        offset = (key.where(exists, edge) - query) / span_ticks - nudge
        value = self.store.values.take(index) * exists
        return Neighbour(exists, (sign * offset).clamp(min=0), value)

    def _most(self, compute: Callable[["Batch"], Tensor]) -> int:
        """At least the greatest of the `sizes`."""
        return int(self.sizes(compute).max())

    def _total(self, compute: Callable[["Batch"], Tensor], *, spare: bool) -> int | None:
        """The sum of the `sizes`, or with `spare` at least that. None leaves it to the device."""
        return int(self.sizes(compute).sum())

    @cached_property
    def _frame(self) -> tuple[Tensor, ...]:
        store = self.store
        segment = store.recording_keys[self.rows, None] + self._channel_keys
        per_series = store.first_tick, store.last_tick, store.origin, store.span_ticks
        return segment[..., None], *(column[self.rows, None, None] for column in per_series)

    @property
    def _each_series(self) -> Int64[Tensor, "batch 1 1"]:
        return torch.arange(len(self), device=self.device)[:, None, None]

    def _ticks(
        self, times: Float[Tensor, "batch rows queries"]
    ) -> Int64[Tensor, "batch rows queries"]:
        *_, origin, span_ticks = self._frame
        return origin + (times.detach() * span_ticks).floor().long()

    def _rank(
        self, times: Float[Tensor, "batch #rows queries"], segment: Int64[Tensor, "batch #rows 1"]
    ) -> Int64[Tensor, "batch rows queries"]:
        """The index of the first key later than each time, never straying outside the series."""
        _, first, last, *_ = self._frame
        return self.store.rank((segment + self._ticks(times).clamp(first - 1, last)).contiguous())

    def _between(self, index: Tensor) -> tuple[Tensor, Tensor]:
        return index.diff().float(), self.store.running_sums.take(index).diff() * SUM_UNIT

    def _window(self, start: Edge, end: Edge) -> tuple[Tensor, Tensor]:
        zero = torch.zeros(len(self), 1, device=self.device)
        first, last = (
            zero + (edge[:, None] if isinstance(edge, Tensor) and edge.ndim == 1 else edge)
            for edge in (start, end)
        )
        edges = torch.broadcast_tensors(first - self.TOLERANCE, last + self.TOLERANCE)
        low, high = self._rank(torch.stack(edges, dim=2), self._frame[0]).unbind(-1)
        return low, (high - low).clamp(min=0)


def spread(count: Int64[Tensor, "*rows 1"], length: int) -> Int64[Tensor, "*rows length"]:
    """0, 1, 2... if `count` things fit in `length` slots; else even picks from first to last."""
    slot = torch.arange(length, device=count.device)
    return slot * (count - 1).clamp(min=length - 1) // max(length - 1, 1)


def _lengths(batch: Batch) -> Tensor:
    return batch.count().sum(dim=1)


@torch.no_grad()
def _tabulate(store: Store, compute: Callable[[Batch], Tensor]) -> Tensor | None:
    first = None
    if compute not in store.row_bytes:
        first = compute(next(Batch.split(store, 1)))
        store.row_bytes[compute] = max(first.numel() * first.element_size(), 1)
    row_bytes = store.row_bytes[compute]
    if row_bytes * len(store) > store.free_table_bytes:
        return None
    store.free_table_bytes -= row_bytes * len(store)
    if first is not None and len(store) == 1:
        return first.contiguous()
    size, table = min(max(CHUNK_BYTES // row_bytes, 1), CHUNK_SERIES), None
    for start, batch in zip(range(0, len(store), size), Batch.split(store, size), strict=True):
        rows = compute(batch)
        table = rows.new_empty(len(store), *rows.shape[1:]) if table is None else table
        table[start : start + size] = rows
    return table
