from typing import final

import numpy as np

from itsframe import Dataset, Recordings, SeriesSet, Split, stratified_split
from itsframe_plugins.datasets import MpiOptions

SHAPES = {"M": (1.0, 0.0, 1.0), "Pi": (1.0, 1.0, 1.0)}


@final
class Mpi(Dataset):
    options: MpiOptions

    def read(self) -> SeriesSet:
        count, length, width = self.options.series, self.options.length, self.options.signal_width
        generator = np.random.default_rng(self.options.seed)
        classes = np.arange(count) % 2
        start = generator.uniform(0, 1 - width, (count, 1))
        outside = generator.uniform(0, 1 - width, (count, length - 3))
        outside += width * (outside >= start)
        noise = generator.standard_normal(outside.shape)
        signal = generator.normal(np.array(list(SHAPES.values()))[classes], self.options.jitter)
        recordings = Recordings.from_observations(
            count,
            ["value"],
            recording=np.arange(count).repeat(length),
            channel=np.zeros(count * length, int),
            # The noise is independent of its times, so they may be sorted on their own.
            time=np.c_[np.sort(outside), start + np.linspace(0, width, 3)].ravel(),
            value=np.c_[noise, signal].ravel(),
        )
        notes = {"signal_start": start[:, 0], "signal_end": start[:, 0] + width}
        return SeriesSet.whole(recordings, labels=np.array(list(SHAPES))[classes], notes=notes)

    def split(self, series: SeriesSet, seed: int) -> Split:
        return stratified_split(series, seed, validation=0.1, test=0.2)
