import io
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import final
from zipfile import ZipFile

import numpy as np

from itsframe import Dataset, SeriesSet, Source, Split, cached, stratified_split
from itsframe_plugins.datasets import UcrOptions
from itsframe_plugins.readers.ts import read_ts

ARCHIVE = "https://timeseriesclassification.com/aeon-toolkit"


@final
class Ucr(Dataset):
    options: UcrOptions

    def read(self) -> SeriesSet:
        return read_problem("ucr", self.options.name)

    def split(self, series: SeriesSet, seed: int) -> Split:
        test = np.flatnonzero(series.notes["part"] == "test")
        return stratified_split(series, seed, validation=0.2, test=test)


def read_problem(folder: str, name: str) -> SeriesSet:
    """A problem's training series, then its test series. The note `part` says which is which."""
    return cached(_parse, [Source(folder, f"{ARCHIVE}/{name}.zip").fetch()], name)


def _parse(files: Sequence[Path], name: str) -> SeriesSet:
    cases, ids, parts = [], [], []
    with ZipFile(files[0]) as archive:
        members = {PurePosixPath(member).name.lower(): member for member in archive.namelist()}
        for part in "train", "test":
            wanted = f"{name}_{part.upper()}.ts"
            if wanted.lower() not in members:
                raise ValueError(f"it holds no {wanted}")
            with io.TextIOWrapper(
                archive.open(members[wanted.lower()]), "utf-8-sig", "replace"
            ) as lines:
                found = read_ts(lines, f"{files[0]}, {wanted}")
            cases += found
            ids += [f"{part}-{number}" for number in range(len(found))]
            parts += [part] * len(found)
    labels = [case.label for case in cases]
    if None in labels:
        raise ValueError("its series have no class labels")
    channels = [case.channels for case in cases]
    return SeriesSet.from_channels(channels, ids=ids, labels=labels, notes={"part": parts})
