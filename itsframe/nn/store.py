"""A set of series, scaled and placed on a device, from which batches are drawn."""

from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
import torch
from jaxtyping import Float, Int64
from numpy.typing import NDArray
from torch import Tensor

from itsframe.data.counting import most_times
from itsframe.data.profile import Profile
from itsframe.data.series import SeriesSet

KEY_BITS = 62
MOST_TICK_BITS = 44
INSTANT_TICKS = 2**24  # the nominal timeline of a series with no span, which sits at its middle
FEWEST_TO_MERGE = 2**13
SUM_UNIT = 2**-20
PER_SERIES = (
    "recording_keys", "first_tick", "last_tick", "origin", "span_ticks", "span", "covariates"
)  # fmt: skip


class Store:
    """Each observation has one int64 key: (recording, channel) in the high bits, time in the low.

    Keys are sorted, so one `searchsorted` serves every series and channel of a batch.
    """

    def __init__(
        self, series: SeriesSet, profile: Profile, device: torch.device, table_bytes: int
    ) -> None:
        self.series, self.profile, self.device = series, profile, device
        self.tables: dict[object, Tensor | None] = {}
        self.sizes: dict[object, Tensor] = {}  # tables that are kept on the host
        self.bounds: dict[tuple[Any, Any], None] = {}  # on them, that stand-ins have been asked for
        self.is_remote = device.type != "cpu"
        self.row_bytes: dict[object, int] = {}  # of each table; its parts share this
        self.free_table_bytes = table_bytes
        self._whole, self._derived = series, dict[str, Any]()

        # One spare segment in each recording stands for every channel that these series lack.
        channels = series.recordings.channels
        used, recording = np.unique(series.recording, return_inverse=True)
        segments = len(channels) + 1
        tick_bits = min(KEY_BITS - (len(used) * segments).bit_length(), MOST_TICK_BITS)
        self.tick_mask = (1 << tick_bits) - 1
        position = {name: index for index, name in enumerate(channels)}
        source = np.array([position.get(name, segments - 1) for name in profile.channels])
        self.channel_keys = self._put(source.astype(np.int64) << tick_bits)
        self.recording_keys = self._put(recording * segments << tick_bits)
        variable = np.zeros(segments, np.int64)  # unknown channels are scaled, but never read
        variable[source] = np.arange(len(source))

        # A sentinel at each end gives every query a neighbour on both sides.
        room = np.diff(series.recordings.offsets)[used].sum() + 2
        keys, values, filled = np.empty(room, np.int64), np.zeros(room, np.float32), 1
        first, last = np.empty((2, len(series)), np.int64)
        for rows, block in series.blocks():
            flat, lengths = block.recordings, np.diff(block.recordings.offsets)
            earliest, latest = block.hull()
            extent = np.where(latest > earliest, latest - earliest, 1.0)
            for ticks, time in (first, block.start), (last, block.end):
                ticks[rows] = self._ticks(time, earliest[block.recording], extent[block.recording])
            place = slice(filled, filled := filled + len(flat.time))
            owners = (recording[rows[0]] + np.arange(len(flat))).repeat(lengths)
            keys[place] = self._ticks(flat.time, earliest.repeat(lengths), extent.repeat(lengths))
            keys[place] += owners * segments + flat.channel << tick_bits
            values[place] = profile.channel_scaling.apply(flat.value, variable[flat.channel])
        keys[0], keys[filled] = -1, 1 << KEY_BITS
        self.keys = self._put(keys[: filled + 1])
        self.values = self._put(values[: filled + 1], torch.float32)

        instant = first == last
        self.first_tick, self.last_tick = self._put(first), self._put(last)
        self.origin = self._put(first - instant * (INSTANT_TICKS // 2))
        self.span_ticks = self._put(np.where(instant, INSTANT_TICKS, last - first), torch.float32)

        span = (series.end - series.start) / profile.time_unit
        self.span = self._put(span, torch.float32)
        static = profile.encode_static(series.static, len(series))
        self.covariates = self._put(np.column_stack([static, np.log2(1 + span) - 1]), torch.float32)

    def __len__(self) -> int:
        return len(self.series)

    def rank(self, queries: Int64[Tensor, "*queries"]) -> Int64[Tensor, "*queries"]:
        """For each, the index of the first key that is greater."""
        if queries.is_cpu and queries.numel() >= FEWEST_TO_MERGE:
            merged = _rank_by_merging(self.keys.numpy(), queries.numpy().ravel())
            if merged is not None:
                return torch.from_numpy(merged).view_as(queries)
        return torch.searchsorted(self.keys, queries, right=True)

    def part(self, rows: slice) -> "Store":
        """Some of the series. They share these observations, but start with no tables."""
        part = copy(self)
        part.series, part.tables, part.sizes = self.series.take(rows), {}, {}
        vars(part).pop("labels", None)
        vars(part).update({name: getattr(self, name)[rows] for name in PER_SERIES})
        return part

    @cached_property
    def labels(self) -> Tensor:
        return self._put(self.profile.encode(self.series))

    @property
    def most_times(self) -> int:
        """The most distinct observation times in any series."""
        return self._derive("most_times", lambda: most_times(self._whole))

    @property
    def running_sums(self) -> Int64[Tensor, " keys"]:
        """Of the values before each key, in `SUM_UNIT`s. Floats would lose a long store's end."""
        return self._derive("running_sums", self._accumulate)

    @property
    def raw_values(self) -> Float[Tensor, " keys"]:
        return self._per_key("value")

    @property
    def uncertainties(self) -> Float[Tensor, " keys"] | None:
        return None if self.series.recordings.uncertainty is None else self._per_key("uncertainty")

    def _ticks(
        self, time: NDArray[Any], earliest: NDArray[Any], extent: NDArray[Any]
    ) -> NDArray[Any]:
        # Tick 0 stays free, so that "just before the start" is still inside the segment.
        return np.rint((time - earliest) / extent * (self.tick_mask - 1)).astype(np.int64) + 1

    def _accumulate(self) -> Tensor:
        units = (self.values / SUM_UNIT).round_().long()
        return units.cumsum(0).sub_(units)

    def _per_key(self, column: str) -> Tensor:
        def gather() -> Tensor:
            parts = [getattr(block.recordings, column) for _, block in self._whole.blocks()]
            return self._put(np.concatenate([[0], *parts, [0]]), torch.float32)

        return self._derive(column, gather)

    def _derive(self, name: str, compute: Callable[[], Any]) -> Any:
        """Worked out once, for a store and all its parts."""
        if name not in self._derived:
            self._derived[name] = compute()
        return self._derived[name]

    def _put(self, array: NDArray[Any], dtype: torch.dtype = torch.int64) -> Tensor:
        return torch.as_tensor(array, dtype=dtype).to(self.device)


def _rank_by_merging(keys: NDArray[Any], queries: NDArray[Any]) -> NDArray[Any] | None:
    """Four times as fast as a search, for queries that are in order and as dense as the keys."""
    low, high = keys.searchsorted(queries[[0, -1]], "right")
    if high - low > 4 * len(queries) or (queries[1:] < queries[:-1]).any():
        return None
    # The lowest bit marks a query, and puts it after a key that it equals.
    both = np.concatenate([keys[low:high] << 1, queries << 1 | 1])
    both.sort(kind="stable")  # which finds the two runs, and merges them
    return np.flatnonzero((both & 1).astype(bool)) - np.arange(len(queries)) + low
