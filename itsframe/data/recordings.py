"""Flat observations. Memory follows their number, and never series times longest."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from itsframe.data.columns import Floats, Indices, Mask, as_floats, firsts, lexical_key, narrowest
from itsframe.errors import UsageError

BLOCK = 2**17  # observations worked on at once: temporaries then stay small, and in the cache


@dataclass(frozen=True, eq=False)
class Recordings:
    """Flat observations, sorted by (recording, channel, time), with no time repeated."""

    channels: tuple[str, ...]
    offsets: Indices
    """Recording i owns observations `offsets[i]` to `offsets[i + 1]`."""
    channel: NDArray[np.int32]
    time: Floats
    value: Floats
    uncertainty: Floats | None = None

    @classmethod
    def from_observations(
        cls,
        count: int,
        channels: Sequence[str],
        *,
        recording: ArrayLike,
        channel: ArrayLike,
        time: ArrayLike,
        value: ArrayLike,
        uncertainty: ArrayLike | None = None,
    ) -> Self:
        """Gather observations in any order; `recording` and `channel` hold positions.

        A NaN value is no observation. Values that share a recording, channel and time become
        their mean, so that the order of the input never matters. Columns that are already
        tidy are shared, not copied.
        """
        given = {"time": time, "value": value, "uncertainty": uncertainty}
        columns: dict[str, NDArray[Any]]
        columns = {k: as_floats(v, f"Each {k}") for k, v in given.items() if v is not None}
        columns["recording"], columns["channel"] = map(_as_positions, (recording, channel))
        _check_observations(columns, count, channels)

        owner = columns.pop("recording")
        order = owner.argsort(kind="stable") if (owner[1:] < owner[:-1]).any() else None
        bounds = owner.searchsorted(np.arange(count + 1, dtype=owner.dtype), sorter=order)
        columns["channel"] = columns["channel"].astype(np.int32, copy=False)
        tidy, offsets = columns, np.zeros(count + 1, np.int64)
        for first, last in runs(bounds):
            stretch, filled = slice(bounds[first], bounds[last]), offsets[first]
            rows = stretch if order is None else order[stretch]
            read = {name: column[rows] for name, column in columns.items()}
            segment = (owner[rows] - first).astype(np.int64) * len(channels) + read["channel"]
            segment, block = _tidy(segment, read)
            if tidy is columns and (order is not None or block is not read):
                tidy = {name: np.empty_like(column) for name, column in columns.items()}
                for name, column in tidy.items():
                    column[:filled] = columns[name][:filled]
            for name, column in () if tidy is columns else tidy.items():
                column[filled : filled + len(segment)] = block[name]
            ends = segment.searchsorted(np.arange(1, last - first + 1) * len(channels))
            offsets[first + 1 : last + 1] = filled + ends
        kept: dict[str, Any] = {name: column[: offsets[-1]] for name, column in tidy.items()}
        return cls(tuple(channels), offsets, **kept)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """One after another. They must have the same channels."""
        offsets = np.concatenate([[0], *(np.diff(part.offsets) for part in parts)]).cumsum()
        names = "channel", "time", "value", *["uncertainty"] * (parts[0].uncertainty is not None)
        columns = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        return cls(parts[0].channels, offsets, **columns)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def owners(self) -> Indices:
        """The recording of each observation."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    def extents(self) -> tuple[Floats, Floats]:
        """Each recording's first and last time, or zeros if it is empty."""
        first, last = np.zeros((2, len(self)))
        filled = np.diff(self.offsets) > 0
        first[filled] = np.minimum.reduceat(self.time, self.offsets[:-1][filled])
        last[filled] = np.maximum.reduceat(self.time, self.offsets[:-1][filled])
        return first, last

    def take(self, recordings: Indices) -> Self:
        """Those at these increasing positions. A run of neighbours copies nothing."""
        lengths = self.offsets[recordings + 1] - self.offsets[recordings]
        offsets = np.r_[0, lengths.cumsum()]
        if len(recordings) and recordings[-1] - recordings[0] == len(recordings) - 1:
            return self.pick(slice(*self.offsets[[recordings[0], recordings[-1] + 1]]), offsets)
        shifts = np.repeat(self.offsets[recordings] - offsets[:-1], lengths)
        return self.pick(np.arange(offsets[-1]) + shifts, offsets)

    def where(self, kept: Mask) -> Self:
        """The same recordings, with only some of their observations."""
        rows = np.flatnonzero(kept)
        return self.pick(rows, rows.searchsorted(self.offsets))

    def pick(self, rows: Indices | slice, offsets: Indices) -> Self:
        """Recordings made of these observations."""
        uncertainty = None if self.uncertainty is None else self.uncertainty[rows]
        columns = self.channel[rows], self.time[rows], self.value[rows], uncertainty
        return type(self)(self.channels, offsets, *columns)


def runs(offsets: Indices) -> Iterator[tuple[int, int]]:
    """Ranges of whole recordings, of about `BLOCK` observations each."""
    cuts = offsets.searchsorted(np.arange(BLOCK, offsets[-1], BLOCK))
    return pairwise(sorted({0, *cuts.tolist(), len(offsets) - 1}))


def _as_positions(column: ArrayLike) -> NDArray[Any]:
    array = np.asarray(column)
    return array if array.dtype == np.int32 else array.astype(np.int64, copy=False)


def _tidy(
    segment: Indices, columns: dict[str, NDArray[Any]]
) -> tuple[Indices, dict[str, NDArray[Any]]]:
    """Drop missing values, sort by segment and time, and average repeats; each only if need be."""

    def pick(rows: NDArray[Any]) -> tuple[Indices, dict[str, NDArray[Any]]]:
        return segment[rows], {name: column[rows] for name, column in columns.items()}

    if (missing := np.isnan(columns["value"])).any():
        segment, columns = pick(~missing)
    if (segment[1:] < segment[:-1]).any():
        segment, columns = pick(narrowest(segment).argsort(kind="stable"))
    time = columns["time"]
    if ((time[1:] <= time[:-1]) & (segment[1:] == segment[:-1])).any():
        place = lexical_key(segment, time)
        order = place.argsort(kind="stable")
        starts = firsts(place[order])
        measured = {k: v[order] for k, v in columns.items() if k not in ("channel", "time")}
        segment, columns = pick(order[starts])
        repeats = np.diff(starts, append=len(order))
        columns |= {name: np.add.reduceat(v, starts) / repeats for name, v in measured.items()}
    return segment, columns


def _check_observations(
    columns: Mapping[str, NDArray[Any]], count: int, channels: Sequence[str]
) -> None:
    shapes = {name: column.shape for name, column in columns.items()}
    if len(set(shapes.values())) > 1 or columns["time"].ndim != 1:
        raise UsageError(f"Observations need flat columns of one length, not {shapes}.")
    if repeated := [name for name, times in Counter(channels).items() if times > 1]:
        raise UsageError(f"The channel '{repeated[0]}' is named twice.")
    for name, limit in ("recording", count), ("channel", len(channels)):
        if len(columns[name]) and not 0 <= columns[name].min() <= columns[name].max() < limit:
            raise UsageError(f"Each observation's {name} must be a position from 0 to {limit - 1}.")
    time, value = columns["time"], columns["value"]
    if (bad := np.isinf(value) | ~(np.isfinite(time) | np.isnan(value))).any():
        row = bad.argmax()
        raise UsageError(
            f"Series {columns['recording'][row]}, channel '{channels[columns['channel'][row]]}', "
            f"has the value {value[row]} at time {time[row]}. Both must be finite."
        )
