"""A set of series, scaled and placed on a device, from which batches are drawn."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from numpy.typing import NDArray
from torch import Tensor

from itsframe.data.profile import Profile
from itsframe.data.series import SeriesSet

KEY_BITS = 62
MOST_TICK_BITS = 44
INSTANT_TICKS = 2**24  # the nominal timeline of a series with no span, which sits at its middle


class Store:
    """Each observation has one int64 key: (recording, channel) in the high bits, time in the low.

    Keys are sorted, so one `searchsorted` serves every series and channel of a batch.
    """

    def __init__(
        self, series: SeriesSet, profile: Profile, device: torch.device, table_bytes: int
    ) -> None:
        self.series = series = series.compact()
        self.profile, self.device = profile, device
        self.tables: dict[object, Tensor | None] = {}
        self.free_table_bytes = table_bytes
        flat = series.recordings

        # One spare segment in each recording stands for every channel that these series lack.
        segments = len(flat.channels) + 1
        tick_bits = min(KEY_BITS - (len(flat) * segments).bit_length(), MOST_TICK_BITS)
        self.tick_mask = (1 << tick_bits) - 1
        position = {name: index for index, name in enumerate(flat.channels)}
        source = np.array([position.get(name, segments - 1) for name in profile.channels])
        self.channel_keys = self._put(source.astype(np.int64) << tick_bits)
        self.recording_keys = self._put(series.recording * segments << tick_bits)

        earliest, latest = flat.extents()
        np.minimum.at(earliest, series.recording, series.start)
        np.maximum.at(latest, series.recording, series.end)
        extent = np.where(latest > earliest, latest - earliest, 1.0)

        def ticks(time: NDArray[Any], recording: NDArray[Any]) -> NDArray[Any]:
            # Tick 0 stays free, so that "just before the start" is still inside the segment.
            fraction = (time - earliest[recording]) / extent[recording]
            return np.rint(fraction * (self.tick_mask - 1)).astype(np.int64) + 1

        owner = flat.owners()
        keys = (owner * segments + flat.channel << tick_bits) + ticks(flat.time, owner)
        # A sentinel at each end gives every query a neighbour on both sides.
        self.keys = self._put(np.r_[-1, keys, 1 << KEY_BITS])
        variable = np.zeros(segments, np.int64)  # unknown channels are scaled, but never read
        variable[source] = np.arange(len(source))
        self.values = self._per_key(
            profile.channel_scaling.apply(flat.value, variable[flat.channel])
        )

        first, last = ticks(series.start, series.recording), ticks(series.end, series.recording)
        instant = first == last
        self.first_tick, self.last_tick = self._put(first), self._put(last)
        self.origin = self._put(first - instant * (INSTANT_TICKS // 2))
        self.span_ticks = self._put(np.where(instant, INSTANT_TICKS, last - first), torch.float32)

        span = (series.end - series.start) / profile.time_unit
        self.span = self._put(span, torch.float32)
        covariates = np.c_[self._scaled_static(), np.log2(1 + span) - 1]
        self.covariates = self._put(covariates, torch.float32)

    def __len__(self) -> int:
        return len(self.series)

    @cached_property
    def labels(self) -> Tensor:
        return self._put(self.profile.encode(self.series))

    @cached_property
    def most_times(self) -> int:
        """The most distinct observation times in any series."""
        return int(self.series.distinct_times().max())

    @cached_property
    def raw_values(self) -> Float[Tensor, " keys"]:
        return self._per_key(self.series.recordings.value)

    @cached_property
    def uncertainties(self) -> Float[Tensor, " keys"] | None:
        uncertainty = self.series.recordings.uncertainty
        return None if uncertainty is None else self._per_key(uncertainty)

    def _scaled_static(self) -> NDArray[np.float64]:
        names = self.profile.static
        values = np.empty((len(self), len(names)))
        for index, name in enumerate(names):
            values[:, index] = self.series.static.get(name, np.nan)
        return np.nan_to_num(self.profile.static_scaling.apply(values, np.arange(len(names))))

    def _per_key(self, column: NDArray[Any]) -> Tensor:
        return self._put(np.pad(column, 1), torch.float32)

    def _put(self, array: NDArray[Any], dtype: torch.dtype = torch.int64) -> Tensor:
        return torch.as_tensor(array, dtype=dtype).to(self.device)
