from dataclasses import replace
from typing import final

import numpy as np

from itsframe import Dataset, SeriesSet
from itsframe_plugins.datasets import UwaveOptions
from itsframe_plugins.datasets.ucr import read_problem


@final
class Uwave(Dataset):
    options: UwaveOptions

    def read(self) -> SeriesSet:
        full = read_problem("uwave", "UWaveGestureLibraryAll")
        flat, generator = full.recordings, np.random.default_rng(self.options.seed)
        picks = [
            start + generator.choice(length, int(length * self.options.keep), replace=False)
            for start, length in zip(flat.offsets, np.diff(flat.offsets), strict=False)
        ]
        kept = np.sort(np.concatenate(picks))
        thinned = flat.pick(kept, kept.searchsorted(flat.offsets))
        # A gesture keeps its whole timeline, even if its first or last point was dropped.
        return replace(full, recordings=thinned)
