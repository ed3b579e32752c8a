"""Series on an even clock, as the methods of `itsframe interactions` take them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from jaxtyping import Bool, Float, Int64
from torch import Tensor

from itsframe.data.columns import Floats, Indices, firsts
from itsframe.data.counting import channel_values, coverage
from itsframe.data.profile import Scaling
from itsframe.data.series import SeriesSet
from itsframe.errors import UsageError

LONGEST_GAP = 32  # in steps. After a longer silence, a series starts afresh
MOST_CHANNELS = 500
MOST_CELLS = 5 * 10**7


@dataclass(frozen=True)
class Panel:
    """A row for each step of each series, one series after another."""

    values: Float[Tensor, "rows channels"]
    """Standardised. A channel holds its last value, or 0, so no row knows of a later one."""
    observed: Bool[Tensor, "rows channels"]
    age: Int64[Tensor, " rows"]
    """Steps since the series began."""

    @classmethod
    def of(cls, series: SeriesSet, channels: list[int], step: float, device: torch.device) -> Self:
        """Observations of a channel that round to the same step are averaged."""
        owner, channel, time, value = _observations(series, channels)
        scaling = Scaling.fit(
            v if len(v) else np.zeros(1) for v in channel_values(series, channels)
        )
        ticks = np.rint((time - series.start[owner]) / step)
        if ticks.max(initial=0) > 2**52:
            raise UsageError(f"A step of {step:g} is too short for these series. Raise --step.")
        order = np.lexsort((ticks, owner))
        advance = np.diff(ticks[order], prepend=0)
        afresh = (np.diff(owner[order], prepend=-1) != 0) | (advance > LONGEST_GAP)
        row = np.where(afresh, 1, advance).astype(np.int64).cumsum() - 1
        rows, width = int(row.max(initial=-1)) + 1, len(channels)
        if rows * width > MOST_CELLS:
            raise UsageError(
                f"At a step of {step:g}, there are {rows:,} steps of {width} channels, and the "
                f"limit is {MOST_CELLS:,} in all. Raise --step."
            )
        cell, scaled = row * width + channel[order], scaling.apply(value, channel)[order]
        count, total = (np.bincount(cell, w, rows * width) for w in (None, scaled))
        count, total, index = count.reshape(-1, width), total.reshape(-1, width), np.arange(rows)
        began = row[afresh][row[afresh].searchsorted(index, "right") - 1]
        latest = np.maximum.accumulate(np.where(count > 0, index[:, None], -1))
        held = np.take_along_axis(total / count.clip(min=1), latest, 0) * (latest >= began[:, None])
        parts = held.astype(np.float32), count > 0, index - began
        return cls(*(torch.from_numpy(part).to(device) for part in parts))

    def usable_rows(self) -> Int64[Tensor, " some"]:
        """Those that have a past, and something to predict."""
        return torch.nonzero((self.age > 0) & self.observed.any(1))[:, 0]

    def past(self, rows: Int64[Tensor, " some"], lags: int) -> Float[Tensor, "some channels lags"]:
        """The steps before each row, latest first. A series' first stands in for any before it."""
        back = torch.arange(1, lags + 1, device=rows.device).minimum(self.age[rows, None])
        return self.values[rows[:, None] - back].mT


def usual_step(series: SeriesSet, channels: list[int]) -> float:
    """The lower quartile of the gaps within a channel, which missing values hardly move."""
    owner, channel, time, _ = _observations(series, channels)
    gaps = np.delete(np.diff(time, prepend=0), firsts(owner * len(channels) + channel))
    if not len(gaps):
        raise UsageError("No channel is observed twice in one series, so none can be predicted.")
    return float(np.quantile(gaps, 0.25, method="lower"))


def _observations(
    series: SeriesSet, channels: list[int]
) -> tuple[Indices, Indices, Floats, Floats]:
    """Series, place in `channels`, time and value. Each counts once, however windows overlap."""
    place = np.full(len(series.recordings.channels), -1)
    place[channels] = np.arange(len(channels))
    parts = []
    for rows, block in series.blocks():
        flat = block.recordings
        kept = (place[flat.channel] >= 0) & (coverage(block) > 0)
        leaders = rows[firsts(block.recording)]
        columns = leaders[flat.owners()], place[flat.channel], flat.time, flat.value
        parts.append([column[kept] for column in columns])
    owner, channel, time, value = map(np.concatenate, zip(*parts, strict=True))
    return owner, channel, time, value
