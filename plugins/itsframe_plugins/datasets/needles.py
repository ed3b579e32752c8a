from typing import final

import numpy as np
from numpy.typing import NDArray

from itsframe import Dataset, Recordings, SeriesSet, Split, stratified_split
from itsframe_plugins.datasets import NEEDLE_CHANNELS, NeedlesOptions

HARMONICS = 2
DECOYS = 3
BURST_SPEED = 5.0  # times the usual rate, for each unit of strength

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]


@final
class Needles(Dataset):
    options: NeedlesOptions

    def read(self) -> SeriesSet:
        haystack = Haystack(self.options)
        starts = getattr(haystack, self.options.kind)()
        count, channels, length = haystack.time.shape
        recordings = Recordings.from_observations(
            count,
            [f"{channel:02}" for channel in range(channels)] if channels > 1 else ["value"],
            recording=np.arange(count, dtype=np.int32).repeat(channels * length),
            channel=np.tile(np.arange(channels, dtype=np.int32).repeat(length), count),
            time=haystack.time.ravel(),
            value=haystack.value.ravel(),
        )
        notes: dict[str, Floats] = {}
        for name, start in zip(["signal", "second_signal"], starts, strict=False):
            notes |= {f"{name}_start": start, f"{name}_end": start + haystack.duration}
        labels = np.array(["a", "b"])[haystack.classes]
        return SeriesSet.whole(recordings, labels=labels, notes=notes)

    def split(self, series: SeriesSet, seed: int) -> Split:
        return stratified_split(series, seed, validation=0.1, test=0.2)


@final
class Haystack:
    """Unit noise at uniform times on [0, 1], as (series, channels, observations).

    Each kind's method hides its events there, and returns when those that tell the class start.
    """

    def __init__(self, options: NeedlesOptions) -> None:
        self._options, self._random = options, np.random.default_rng(options.seed)
        self._weights = np.linalg.qr(self._random.standard_normal((2 * HARMONICS, 2))).Q
        channels = NEEDLE_CHANNELS if options.kind == "channel" else 1
        size = options.series, channels, options.length // channels
        self.duration = options.width / size[2]
        self.classes = np.arange(options.series) % 2
        self.time, self.value = np.sort(self._random.random(size)), self._random.normal(size=size)

    def waves(self, phase: Floats) -> Floats:
        """The two shapes, on a last axis. They are orthogonal, with mean 0 and the same energy."""
        angle = 2 * np.pi * phase[..., None] * np.arange(1, HARMONICS + 1)
        basis = np.concatenate([np.sin(angle), np.cos(angle)], axis=-1) * np.sqrt(2)
        return basis @ self._weights * self._options.strength

    def shape(self) -> Floats:
        return self._plant(self.classes, 0, self._starts(1)[0])[None]

    def burst(self) -> Floats:
        """In class b, observations are taken from elsewhere until `width` more lie close by."""
        self.duration /= BURST_SPEED * self._options.strength
        start, width = self._starts(1)[0], self._options.width
        for row in np.flatnonzero(self.classes):
            time = self.time[row, 0]
            moved = self._random.choice(len(time), width, replace=False)
            time[moved] = start[row] + self._random.random(width) * self.duration
            time.sort()
        return np.where(self.classes, start, np.nan)[None]

    def channel(self) -> Floats:
        telling, *others = self._random.permutation(NEEDLE_CHANNELS)
        for channel in others[:DECOYS]:
            self._plant(self._random.permutation(self.classes), channel, self._starts(1)[0])
        return self._plant(self.classes, telling, self._starts(1)[0])[None]

    def order(self) -> Floats:
        starts = self._starts(2)
        self._plant(self.classes, 0, starts[0])
        self._plant(1 - self.classes, 0, starts[1])
        return starts

    def _starts(self, events: int) -> Floats:
        """In order, and with no overlap."""
        free = self._random.random((events, len(self.classes))) * (1 - events * self.duration)
        return np.sort(free, axis=0) + self.duration * np.arange(events)[:, None]

    def _plant(self, wave: Indices, channel: int, start: Floats) -> Floats:
        time, begin = self.time[:, channel], start[:, None]
        row, column = np.nonzero((time >= begin) & (time <= begin + self.duration))
        both = self.waves((time[row, column] - start[row]) / self.duration)
        self.value[row, channel, column] += both[np.arange(len(row)), wave[row]]
        return start
