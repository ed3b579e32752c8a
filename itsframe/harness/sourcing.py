"""A config's series and their split, from a named data set or from the user's own files."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from itsframe.config import Config, resolve
from itsframe.config_file import read_toml
from itsframe.data.dataset import Dataset
from itsframe.data.series import SeriesSet
from itsframe.data.splits import Split, checked
from itsframe.data_options import DataOptions
from itsframe.errors import UsageError
from itsframe.files import CONFIG, RESULT
from itsframe.harness import user_data
from itsframe.harness.inspection import repeated_extremes
from itsframe.reading.clock import Clock
from itsframe.reading.layout import Reading
from itsframe.reading.read import read_any


class Sourced(NamedTuple):
    series: SeriesSet
    split: Split
    clock: Clock
    reading: Reading | None = None

    def fingerprints(self) -> dict[str, str]:
        return {"data": self.series.fingerprint(), "split": self.split.fingerprint()}


@dataclass(frozen=True)
class Loaded:
    """What is the same for every seed."""

    series: SeriesSet
    origin: Dataset | tuple[Reading, DataOptions]

    def split(self, seed: int) -> Sourced:
        series = self.series
        if isinstance(self.origin, Dataset):
            return Sourced(series, checked(self.origin.split(series, seed), series), Clock())
        reading, options = self.origin
        reading = replace(reading, notes=list(reading.notes))
        split = checked(user_data.split(series, reading, options, seed), series)
        return Sourced(series, split, reading.clock, reading)


def load(config: Config) -> Loaded:
    if (options := config.data) is None:
        dataset: Dataset = config.choices["dataset"].build()
        if (series := dataset.read()).labels is None:
            raise UsageError("The data set has no labels, so there is nothing to train on.")
        return Loaded(series, dataset)
    reading = read_any(
        options.path, options, labels=options.labels, positive=config.settings.positive
    )
    series = user_data.usable(reading, options)
    reading.notes.extend(repeated_extremes(series))
    return Loaded(series, (reading, options))


def source(config: Config) -> Sourced:
    return load(config).split(config.settings.seed)


def tested(folder: Path) -> tuple[SeriesSet, Clock]:
    """The test series of a finished run, read again."""
    if not (folder / RESULT).exists():
        raise UsageError(f"{folder} is no finished run, so it has no test series. Give some files.")
    found = source(resolve(read_toml(folder / CONFIG)))
    if found.fingerprints() != json.loads((folder / RESULT).read_bytes())["fingerprints"]:
        raise UsageError(
            f"The data has changed since the run in {folder}, so its test series are not known. "
            "Give the files and ids that you want."
        )
    return found.series.take(found.split.test), found.clock
