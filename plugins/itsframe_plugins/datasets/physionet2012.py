import csv
import math
import tarfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import final

import numpy as np

from itsframe import Dataset, SeriesSet, Source, Split, cached, stratified_split
from itsframe_plugins.datasets import PhysionetOptions

PUBLISHER = "https://physionet.org/files/challenge-2012/1.0.0"
CHECKSUMS = {
    "set-a.tar.gz": "8cb250f179cd0952b4b9ebcf8954b63d70383131670fac1cfee13deaa13ca920",
    "set-b.tar.gz": "b1637a2a423a8e76f8f087896cfc5fdf28f88519e1f4e874fbda69b2a64dac30",
    "set-c.tar.gz": "a4a56b95bcee4d50a3874fe298bf2998f2ed0dd98a676579573dc10419329ee1",
    "Outcomes-a.txt": "2613ea60ccda29f87571a7d6b09ad130858a8ccd66325bd073365925026883c2",
    "Outcomes-b.txt": "1305f29734da374a809483229a99f33a9230aa8d4fa74b1a2d6ad788136423d5",
    "Outcomes-c.txt": "0b32dcb7753c0f18f2f5fde498a28618b8879c5e527ce0dae8ad120dd7e205c9",
}
DESCRIPTORS = "Age", "Gender", "Height", "Weight", "ICUType"
ICU_TYPES = 1, 2, 3, 4
UNKNOWN = -1

Channels = dict[str, tuple[list[float], list[float]]]


@final
class Physionet2012(Dataset):
    options: PhysionetOptions

    def read(self) -> SeriesSet:
        if self.options.split == "random":
            present = [name for name in "abc" if all(s.find() for s in _sources(name))]
            sets = present or list("abc")
        else:
            sets = sorted({*self.options.train.split(","), *self.options.test.split(",")})
        return cached(_parse, [source.fetch() for name in sets for source in _sources(name)], *sets)

    def split(self, series: SeriesSet, seed: int) -> Split:
        if self.options.split == "random":
            return super().split(series, seed)
        test = np.flatnonzero(np.isin(series.notes["set"], self.options.test.split(",")))
        return stratified_split(series, seed, validation=0.2, test=test)


def _sources(name: str) -> list[Source]:
    files = f"set-{name}.tar.gz", f"Outcomes-{name}.txt"
    return [Source("physionet2012", f"{PUBLISHER}/{file}", CHECKSUMS[file]) for file in files]


def _parse(files: Sequence[Path], *sets: str) -> SeriesSet:
    stays = []
    for name, archive, outcomes in zip(sets, files[::2], files[1::2], strict=True):
        with outcomes.open(encoding="utf-8-sig", newline="") as lines:
            died = {
                row.get("RecordID"): row.get("In-hospital_death") for row in csv.DictReader(lines)
            }
        for record, text in sorted(_records(archive)):
            if died.get(record) not in ("0", "1"):
                raise ValueError(f"{outcomes.name} has no In-hospital_death for record {record}")
            stays.append((record, died[record], name, *_parse_record(text)))
    ids, labels, origins, channels, descriptors = zip(*stays, strict=True)
    static = {key: np.array([d.get(key, math.nan) for d in descriptors]) for key in DESCRIPTORS}
    unit = static.pop("ICUType")
    static |= {f"ICUType={n}": np.where(np.isnan(unit), math.nan, unit == n) for n in ICU_TYPES}
    return SeriesSet.from_channels(
        channels, ids=ids, labels=labels, static=static, notes={"set": origins}, unit_seconds=3600.0
    )


def _records(archive: Path) -> Iterator[tuple[str, str]]:
    with tarfile.open(archive) as members:
        for member in members:
            path = PurePosixPath(member.name)
            if path.suffix == ".txt" and path.stem.isdigit() and (f := members.extractfile(member)):
                yield path.stem, f.read().decode()


def _parse_record(text: str) -> tuple[Channels, dict[str, float]]:
    """A stay's observations, in hours since admission, and its descriptors."""
    channels: Channels = defaultdict(lambda: ([], []))
    descriptors = {}
    for row in text.splitlines()[1:]:
        if not row:
            continue
        clock, name, number = row.split(",")
        if name in ("RecordID", "") or (value := float(number)) == UNKNOWN:
            continue
        if clock == "00:00" and name in DESCRIPTORS:
            descriptors[name] = value
        else:
            times, values = channels[name]
            times.append(int(clock[:-3]) + int(clock[-2:]) / 60)
            values.append(value)
    return channels, descriptors
