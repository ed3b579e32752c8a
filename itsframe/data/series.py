"""Series: the stretches of recordings that are to be classified."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from itsframe.data.columns import (
    Floats,
    Indices,
    Texts,
    as_covariate,
    as_floats,
    as_labels,
    digest,
    firsts,
    is_text,
)
from itsframe.data.recordings import Recordings, runs
from itsframe.errors import UsageError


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
    static: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """Covariates by name: numbers with NaN where unknown, or categories as text with "" there."""
    groups: Texts | None = None
    """Series in one group are not independent of each other."""
    notes: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """Facts about each series that no model sees, such as the file that it came from."""
    unit_seconds: float | None = None
    """The seconds in one unit of time, if that is known."""
    layout: object = None
    """How `itsframe.read` read them, so that a model fitted on them can read new files alike."""

    def __post_init__(self) -> None:
        columns = {"ids": self.ids, "labels": self.labels, "groups": self.groups}
        for name, column in {**columns, **self.static, **self.notes}.items():
            if column is not None and len(column) != len(self):
                raise UsageError(f"There are {len(self)} series, but {len(column)} of '{name}'.")
        for name, column in self.static.items():
            if not is_text(column) and np.isinf(column).any():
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
        unit_seconds: float | None = None,
    ) -> Self:
        """One series for each recording, from its first observation to its last."""
        positions = np.arange(len(recordings))
        return cls(
            recordings,
            positions,
            *recordings.extents(),
            ids=np.asarray(positions if ids is None else ids, np.str_),
            labels=None if labels is None else as_labels(labels),
            static={name: as_covariate(column, name) for name, column in (static or {}).items()},
            notes={k: np.asarray(v) for k, v in (notes or {}).items()},
            unit_seconds=unit_seconds,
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
        recording, channel, lengths = np.array(places, np.int32).reshape(-1, 3).T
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

    @property
    def shape(self) -> tuple[int]:
        """With indexing, this lets scikit-learn split a set as it does an array."""
        return (len(self),)

    def __getitem__(self, rows: Any) -> Self:
        return self.take(np.atleast_1d(np.arange(len(self))[rows]))

    def take(self, rows: Indices | slice) -> Self:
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

    def blocks(self) -> Iterator[tuple[Indices, "SeriesSet"]]:
        """Some rows at a time, and their series on recordings of their own.

        Those are in order, and hold nothing from before the first series or after the last.
        """
        order = self.recording.argsort(kind="stable")
        starts = np.r_[firsts(self.recording[order]), len(order)]
        used, offsets = self.recording[order[starts[:-1]]], self.recordings.offsets
        for first, last in runs(np.r_[0, (offsets[used + 1] - offsets[used]).cumsum()]):
            rows, flat = order[starts[first] : starts[last]], self.recordings.take(used[first:last])
            recording = used[first:last].searchsorted(self.recording[rows])
            block = SeriesSet(flat, recording, self.start[rows], self.end[rows], self.ids[rows])
            (earliest, latest), (begin, finish) = flat.extents(), block.hull()
            if (earliest < begin).any() or (latest > finish).any():
                owner = flat.owners()
                inside = (flat.time >= begin[owner]) & (flat.time <= finish[owner])
                block = replace(block, recordings=flat.where(inside))
            yield rows, block

    def hull(self) -> tuple[Floats, Floats]:
        """For each recording, the earliest start and the latest end of a series on it."""
        begin, finish = np.full((2, len(self.recordings)), [[np.inf], [-np.inf]])
        np.minimum.at(begin, self.recording, self.start)
        np.maximum.at(finish, self.recording, self.end)
        return begin, finish

    def fingerprint(self) -> str:
        """A digest of everything that a model can learn from."""
        flat = self.recordings
        names = np.array([*flat.channels, *self.static], np.str_)
        observations = flat.offsets, flat.channel, flat.time, flat.value, flat.uncertainty
        series = self.recording, self.start, self.end, self.labels, *self.static.values()
        return digest(names, *observations, *series)
