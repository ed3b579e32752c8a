import gzip
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import final
from zipfile import ZipFile

import numpy as np
from numpy.typing import NDArray

from itsframe import Dataset, Recordings, SeriesSet, Source, Split, Track, Windowing, cached
from itsframe_plugins.datasets import ExtraSensoryOptions

SOURCE = Source(
    "extrasensory",
    "http://extrasensory.ucsd.edu/data/primary_data_files/ExtraSensory.per_uuid_features_labels.zip",
    "412d307bdf54a60dff81a705c2f25833889a46dca64a184e3b588ad99c69cb56",
)
USER_SUFFIX = ".features_labels.csv.gz"
CHANNELS = [f"raw_acc:3d:mean_{axis}" for axis in "xyz"]
LABELS = {
    "walking": "label:FIX_walking",
    "running": "label:FIX_running",
    "lying_down": "label:LYING_DOWN",
    "sleeping": "label:SLEEPING",
}
LEAST_CHANGE = 0.001
WINDOW_ROWS = 200
TRAINING_SHARE = 0.7
VALIDATION_SHARE = 0.2
LEAST_CLASS_SHARE = 0.25  # of each side of a purged split

Rows = NDArray[np.int64]


@final
class ExtraSensory(Dataset):
    options: ExtraSensoryOptions

    def read(self) -> SeriesSet:
        unpacked = [] if SOURCE.find() else sorted(SOURCE.home.glob(f"*{USER_SUFFIX}"))
        windows = cached(_parse, unpacked or [SOURCE.fetch()], LABELS[self.options.activity])
        generator, kept = np.random.default_rng(self.options.seed), []
        for part in "train", "test":
            inside = windows.notes["part"] == part
            classes = [np.flatnonzero(inside & (windows.labels == label)) for label in "01"]
            fewest = min(map(len, classes))
            kept += [generator.choice(rows, fewest, replace=False) for rows in classes]
        return windows.take(np.sort(np.concatenate(kept)))

    def split(self, series: SeriesSet, seed: int) -> Split:
        """Validate on one block of time, if that leaves enough of both classes on each side.

        Training loses the windows that overlap the block or share a bout of the activity with it.
        """
        rows, test = (np.flatnonzero(series.notes["part"] == part) for part in ("train", "test"))
        size, bout = int(len(rows) * VALIDATION_SHARE), series.notes["bout"]
        for first in np.random.default_rng(seed).permutation(len(rows) - size + 1) if size else ():
            block = rows[first : first + size]
            start, end = series.start[block[0]], series.end[block[-1]]
            apart = (series.end[rows] < start) | (series.start[rows] > end)
            same_bout = (bout[rows] > 0) & np.isin(bout[rows], bout[block])
            train = rows[apart & ~same_bout]
            if _has_both_classes(series, block) and _has_both_classes(series, train):
                return Split(train, block, test)
        return Split(rows, rows[:0], test)


def _has_both_classes(series: SeriesSet, rows: Rows) -> bool:
    assert series.labels is not None
    positives = np.count_nonzero(series.labels[rows] == "1")
    return bool(min(positives, len(rows) - positives) > LEAST_CLASS_SHARE * len(rows))


def _parse(files: Sequence[Path], label: str) -> SeriesSet:
    """Every window that crosses no border, of the user with the most minutes of `label`."""
    tables = ((user, _table(content, label)) for user, content in _users(files))
    user, table = max(tables, key=lambda pair: np.nansum(pair[1][:, -1]))
    time, acceleration, active = table[:, 0], table[:, 1:-1], table[:, -1] == 1

    change = np.linalg.norm(np.diff(acceleration, axis=0), axis=1)
    moved = np.flatnonzero(change > LEAST_CHANGE) + 1
    recordings = Recordings.from_observations(
        1,
        CHANNELS,
        recording=np.zeros(len(moved) * len(CHANNELS), int),
        channel=np.tile(np.arange(len(CHANNELS)), len(moved)),
        time=time[moved].repeat(len(CHANNELS)),
        value=acceleration[moved].ravel(),
    )

    # In this protocol a minute that lacks the label is a negative, so every row's label is known.
    track = Track(np.zeros(len(time), int), time, active.astype(int))
    windows = Windowing(f"{WINDOW_ROWS}rows", "1row", rule="any").cut([time], track)
    border, first = int(len(time) * TRAINING_SHARE), np.arange(len(windows.end))
    first = first[(first <= border - WINDOW_ROWS) | (first >= border)]
    positive = windows.label[first] == 1
    bout = positive * (np.diff(positive * 1, prepend=0) > 0).cumsum()  # numbers each run of them
    return SeriesSet(
        recordings,
        np.zeros_like(first),
        start=windows.start[first],
        end=windows.end[first],
        ids=np.array([f"{user[:8]}-{row}" for row in first]),
        labels=np.where(positive, "1", "0"),
        groups=((first - border) // WINDOW_ROWS).astype(str),
        notes={"part": np.where(first < border, "train", "test"), "bout": bout},
        unit_seconds=1.0,
    )


def _users(files: Sequence[Path]) -> Iterator[tuple[str, bytes]]:
    for path in files:
        if path.suffix != ".zip":
            yield path.name, path.read_bytes()
            continue
        with ZipFile(path) as archive:
            for member in sorted(archive.namelist()):
                name = PurePosixPath(member).name
                if name.endswith(USER_SUFFIX) and not name.startswith("."):
                    yield name, archive.read(member)


def _table(compressed: bytes, label: str) -> NDArray[np.float64]:
    """Time, the three axes and the label, a row a minute."""
    header, *lines = gzip.decompress(compressed).decode().splitlines()
    columns = [header.split(",").index(name) for name in ("timestamp", *CHANNELS, label)]
    table = np.loadtxt(lines, delimiter=",", usecols=columns, ndmin=2)
    return table[table[:, 0].argsort(kind="stable")]
