"""The results in some folders, from `bench` or from single runs."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from itsframe.bench.ledger import INDEX, Entry, Ledger
from itsframe.config import DATA, PLUGIN
from itsframe.errors import UsageError, check_format_version
from itsframe.files import RESULT, RESULT_VERSION
from itsframe.report.commands import changes

NEEDED = {
    "config": ("model", "seed"),
    "metrics": ("test",),
    "fingerprints": ("data", "split"),
    "seconds": ("train",),
    "versions": (),
    "hardware": ("gpu", "cpu", "threads", "cores"),
}


@dataclass(frozen=True)
class Found:
    entry: Entry
    place: Path
    result: dict[str, Any] | None
    failure: str | None = None
    """With neither, it has not been run yet."""

    @property
    def fingerprints(self) -> dict[str, str]:
        return self.result["fingerprints"] if self.result else {}


def collect(folders: Sequence[Path]) -> list[Found]:
    found = []
    for folder in map(Path.expanduser, folders):
        if not (own := list(_walk(folder))):
            raise UsageError(f"There are no results in {folder}.")
        found += own
    return found


def of_ledger(ledger: Ledger, entries: list[Entry]) -> Iterator[Found]:
    for entry in entries:
        place = ledger.place(entry.key)
        if ledger.has(entry.key):
            yield Found(entry, place, _read(place / RESULT))
        else:
            yield Found(entry, place, None, ledger.failure(entry.key))


def _walk(folder: Path) -> Iterator[Found]:
    for name, inner, files in os.walk(folder):
        inner.sort()
        if INDEX in files and {".locks", "runs"} & set(inner):
            inner[:] = [other for other in inner if other not in (".locks", "runs")]
            ledger = Ledger(Path(name))
            yield from of_ledger(ledger, ledger.entries())
        elif RESULT in files:
            result = _read(Path(name, RESULT))
            yield Found(_label(result["config"]), Path(name), result)


def _read(path: Path) -> dict[str, Any]:
    try:
        result = dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise UsageError(f"{path} is damaged: {error}. Delete it, and run it again.") from error
    check_format_version(result.get("format_version"), RESULT_VERSION, str(path))
    for key, inner in NEEDED.items():
        if not isinstance(result.get(key), dict) or not result[key].keys() >= set(inner):
            raise UsageError(f"{path} is not an itsframe result: its '{key}' is not complete.")
    return result


def _label(config: dict[str, Any]) -> Entry:
    """A single run is named by its data and model, and by whatever it changed of their defaults."""
    own_files = DATA in config
    dataset = Path(config[DATA]["path"][0]).name if own_files else config["dataset"][PLUGIN]
    unnamed = "model", "dataset", "data.path", "data.labels", "data.test", "device", "threads"
    changed = {key: value for key, value in changes(config).items() if key not in unnamed}
    return Entry(
        dataset=dataset, model=config["model"][PLUGIN], sweep=changed, seed=config["seed"], key=""
    )
