"""Ragged series. Memory follows the number of observations."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from itsframe.data.columns import Floats, Indices, Texts, as_floats, as_labels
from itsframe.errors import UsageError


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
        their mean, so that the order of the input never matters.
        """
        given = {"time": time, "value": value, "uncertainty": uncertainty}
        columns: dict[str, NDArray[Any]]
        columns = {k: as_floats(v, f"Each {k}") for k, v in given.items() if v is not None}
        columns["recording"] = np.asarray(recording, np.int64)
        columns["channel"] = np.asarray(channel, np.int64)
        _check_observations(columns, count, channels)

        segment = columns.pop("recording") * len(channels) + columns.pop("channel")
        kept = np.flatnonzero(~np.isnan(columns["value"]))
        place = lexical_key(segment[kept], columns["time"][kept])
        order = place.argsort(kind="stable")
        kept, place = kept[order], place[order]
        firsts = _firsts(place)
        repeats = np.diff(firsts, append=len(place))
        del columns["time"]
        means = {k: np.add.reduceat(v[kept], firsts) / repeats for k, v in columns.items()}
        owner, position = np.divmod(segment[kept[firsts]], max(len(channels), 1))
        offsets = owner.searchsorted(np.arange(count + 1))
        return cls(tuple(channels), offsets, position.astype(np.int32), place.imag[firsts], **means)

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
        lengths = np.diff(self.offsets)[recordings]
        offsets = np.r_[0, lengths.cumsum()]
        rows = np.arange(offsets[-1]) + np.repeat(self.offsets[recordings] - offsets[:-1], lengths)
        uncertainty = None if self.uncertainty is None else self.uncertainty[rows]
        columns = self.channel[rows], self.time[rows], self.value[rows], uncertainty
        return type(self)(self.channels, offsets, *columns)


@dataclass(frozen=True, eq=False)
class SeriesSet:
    """Things to classify. Each is a stretch of a recording, so windows and subsets copy nothing."""

    recordings: Recordings
    recording: Indices
    start: Floats
    end: Floats
    """A series holds its recording's observations from `start` to `end`, both included."""
    ids: Texts
    labels: Texts | None = None
    static: Mapping[str, Floats] = field(default_factory=dict)
    """Covariates by name, NaN where unknown."""
    groups: Texts | None = None
    """Series in one group are not independent of each other."""
    notes: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """Facts about each series that no model sees, such as the file that it came from."""

    def __post_init__(self) -> None:
        columns = {"ids": self.ids, "labels": self.labels, "groups": self.groups}
        for name, column in {**columns, **self.static, **self.notes}.items():
            if column is not None and len(column) != len(self):
                raise UsageError(f"There are {len(self)} series, but {len(column)} of '{name}'.")
        for name, column in self.static.items():
            if np.isinf(column).any():
                raise UsageError(f"The static covariate '{name}' has an infinite value.")

    @classmethod
    def whole(
        cls,
        recordings: Recordings,
        *,
        ids: ArrayLike | None = None,
        labels: ArrayLike | None = None,
        static: Mapping[str, ArrayLike] | None = None,
        notes: Mapping[str, ArrayLike] | None = None,
    ) -> Self:
        """One series for each recording, from its first observation to its last."""
        positions = np.arange(len(recordings))
        return cls(
            recordings,
            positions,
            *recordings.extents(),
            ids=np.asarray(positions if ids is None else ids, np.str_),
            labels=None if labels is None else as_labels(labels),
            static={k: as_floats(v, f"The covariate '{k}'") for k, v in (static or {}).items()},
            notes={k: np.asarray(v) for k, v in (notes or {}).items()},
        )

    @classmethod
    def from_channels(
        cls, series: Sequence[Mapping[str, tuple[ArrayLike, ArrayLike]]], **columns: Any
    ) -> Self:
        """Build from one `{channel: (times, values)}` a series. `columns` go to `whole`."""
        if not all(isinstance(one, Mapping) for one in series):
            raise UsageError("Give a list with one {channel: (times, values)} for each series.")
        channels = sorted({str(name) for one in series for name in one})
        position = {name: index for index, name in enumerate(channels)}
        places, times, values = [], [np.empty(0)], [np.empty(0)]
        for index, one in enumerate(series):
            for name, (time, value) in one.items():
                times.append(as_floats(time, f"The times of series {index}"))
                values.append(as_floats(value, f"The values of series {index}"))
                if times[-1].ndim != 1 or times[-1].shape != values[-1].shape:
                    raise UsageError(
                        f"Series {index}, channel '{name}', has times of shape {times[-1].shape} "
                        f"and values of shape {values[-1].shape}. Give two lists of one length."
                    )
                places.append((index, position[str(name)], len(times[-1])))
        recording, channel, lengths = np.array(places, np.int64).reshape(-1, 3).T
        recordings = Recordings.from_observations(
            len(series),
            channels,
            recording=recording.repeat(lengths),
            channel=channel.repeat(lengths),
            time=np.concatenate(times),
            value=np.concatenate(values),
        )
        return cls.whole(recordings, **columns)

    def __len__(self) -> int:
        return len(self.recording)

    def take(self, rows: Indices) -> Self:
        return replace(
            self,
            recording=self.recording[rows],
            start=self.start[rows],
            end=self.end[rows],
            ids=self.ids[rows],
            labels=None if self.labels is None else self.labels[rows],
            groups=None if self.groups is None else self.groups[rows],
            static={name: column[rows] for name, column in self.static.items()},
            notes={name: column[rows] for name, column in self.notes.items()},
        )

    def compact(self) -> Self:
        """The same series, without the recordings that none of them uses."""
        used, recording = np.unique(self.recording, return_inverse=True)
        if len(used) == len(self.recordings):
            return self
        return replace(self, recordings=self.recordings.take(used), recording=recording)

    def coverage(self) -> Indices:
        """How many of these series hold each of the recordings' observations."""
        places = lexical_key(self.recordings.owners(), self.recordings.time)
        begun = np.sort(lexical_key(self.recording, self.start)).searchsorted(places, "right")
        return begun - np.sort(lexical_key(self.recording, self.end)).searchsorted(places, "left")

    def distinct_times(self) -> Indices:
        """For each series, the number of times at which any channel was observed."""
        places = np.sort(lexical_key(self.recordings.owners(), self.recordings.time), kind="stable")
        places = places[_firsts(places)]
        ends = places.searchsorted(lexical_key(self.recording, self.end), "right")
        return ends - places.searchsorted(lexical_key(self.recording, self.start), "left")

    def fingerprint(self) -> str:
        """A digest of everything that a model can learn from."""
        flat = self.recordings
        names = np.array([*flat.channels, *self.static], np.str_)
        observations = flat.offsets, flat.channel, flat.time, flat.value, flat.uncertainty
        series = self.recording, self.start, self.end, self.labels, *self.static.values()
        return digest(names, *observations, *series)


def lexical_key(major: Indices, minor: Floats) -> NDArray[np.complex128]:
    """Pairs that sort and search as one array: NumPy orders complex numbers by real part first."""
    key = np.empty(len(major), np.complex128)
    key.real, key.imag = major, minor
    return key


def _firsts(ordered: NDArray[Any]) -> Indices:
    """Where each run of equal entries begins."""
    return np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1]][: len(ordered)])


def digest(*arrays: NDArray[Any] | None) -> str:
    state = sha256()
    for array in arrays:
        state.update(b"|" if array is None else f"|{array.dtype.str}{array.shape}".encode())
        state.update(b"" if array is None else np.ascontiguousarray(array).data)
    return state.hexdigest()[:16]


def _check_observations(
    columns: Mapping[str, NDArray[Any]], count: int, channels: Sequence[str]
) -> None:
    shapes = {name: column.shape for name, column in columns.items()}
    if len(set(shapes.values())) > 1 or columns["time"].ndim != 1:
        raise UsageError(f"Observations need flat columns of one length, not {shapes}.")
    if repeated := [name for name, times in Counter(channels).items() if times > 1]:
        raise UsageError(f"The channel '{repeated[0]}' is named twice.")
    for name, limit in ("recording", count), ("channel", len(channels)):
        if ((columns[name] < 0) | (columns[name] >= limit)).any():
            raise UsageError(f"Each observation's {name} must be a position from 0 to {limit - 1}.")
    time, value = columns["time"], columns["value"]
    if (bad := np.isinf(value) | ~(np.isfinite(time) | np.isnan(value))).any():
        row = bad.argmax()
        raise UsageError(
            f"Series {columns['recording'][row]}, channel '{channels[columns['channel'][row]]}', "
            f"has the value {value[row]} at time {time[row]}. Both must be finite."
        )
