"""The results in some folders and bundles, from `bench` or from single runs."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from itsframe.bench.ledger import INDEX, Entry, Ledger
from itsframe.config import DATA, NOT_THE_RUN, PLUGIN
from itsframe.errors import UsageError, check_format_version, suggestion
from itsframe.files import RESULT, RESULT_VERSION
from itsframe.report.bundle import Packed, pack, unpack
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


def collect(places: Sequence[Path]) -> list[Found]:
    found = []
    for place in map(Path.expanduser, places):
        if not (own := list(_unpacked(place) if place.is_file() else _walk(place))):
            raise UsageError(f"There are no results in {place}.")
        found += own
    return found


def only(found: list[Found], field: str, wanted: list[str]) -> list[Found]:
    """Those whose `dataset`, `model` or `seed` is wanted. If none is named, all are."""
    known = dict.fromkeys(str(getattr(run.entry, field)) for run in found)
    if unknown := [name for name in wanted if name not in known]:
        raise UsageError(
            f"No result is of the {field} '{unknown[0]}'. {suggestion(unknown[0], known)}"
        )
    return [run for run in found if not wanted or str(getattr(run.entry, field)) in wanted]


def bundled(found: list[Found]) -> bytes:
    """Each cell once, however many places hold it, and with its result if any of them has that."""
    cells: dict[str, Found] = {}
    for run in found:
        if not cells.setdefault(run.entry.cell, run).result:
            cells[run.entry.cell] = run
    return pack(Packed(entry=r.entry, result=r.result, failure=r.failure) for r in cells.values())


def of_ledger(ledger: Ledger, entries: list[Entry]) -> Iterator[Found]:
    for entry in entries:
        place = ledger.place(entry.key)
        if ledger.has(entry.key):
            yield Found(entry, place, _read(place / RESULT))
        else:
            yield Found(entry, place, None, ledger.failure(entry.key))


def _unpacked(bundle: Path) -> Iterator[Found]:
    for run in unpack(bundle):
        result = None if run.result is None else _checked(run.result, bundle)
        yield Found(run.entry, bundle, result, run.failure)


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
    return _checked(result, path)


def _checked(result: dict[str, Any], path: Path) -> dict[str, Any]:
    check_format_version(result.get("format_version"), RESULT_VERSION, str(path))
    for key, inner in NEEDED.items():
        if not isinstance(result.get(key), dict) or not result[key].keys() >= set(inner):
            raise UsageError(f"{path} is not an itsframe result: its '{key}' is not complete.")
    return result


def _label(config: dict[str, Any]) -> Entry:
    """A single run is named by its data and model, and by whatever it changed of their defaults."""
    own_files = DATA in config
    dataset = Path(config[DATA]["path"][0]).name if own_files else config["dataset"][PLUGIN]
    unnamed = "model", "dataset", "data.path", "data.labels", "data.test"
    changed = {
        key: value
        for key, value in changes(config).items()
        if key not in unnamed and key.partition(".")[0] not in NOT_THE_RUN
    }
    return Entry(
        dataset=dataset, model=config["model"][PLUGIN], sweep=changed, seed=config["seed"], key=""
    )
