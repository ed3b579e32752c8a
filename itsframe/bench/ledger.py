"""A folder of results. Each run has its own place, named by its key, and an index labels them."""

import json
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock
from pydantic import BaseModel, Field

from itsframe.errors import UsageError, check_format_version
from itsframe.files import LIBRARIES, RESULT, creating, write_atomically

FORMAT_VERSION = 1
INDEX, FAILURE = "index.json", "failure.txt"


class Entry(BaseModel, frozen=True):
    """A cell of a suite, and the run that fills it."""

    dataset: str
    model: str
    sweep: dict[str, Any]
    seed: int
    key: str = Field(pattern=r"^[0-9a-f]*$")
    suite: str = ""
    metric: str = "accuracy"
    reference: str | None = None

    @property
    def cell(self) -> str:
        return json.dumps([self.dataset, self.model, self.sweep, self.seed], sort_keys=True)

    def __str__(self) -> str:
        sweep = "".join(f" {name}={value}" for name, value in self.sweep.items())
        return f"{self.model} on {self.dataset}{sweep}, seed {self.seed}"


def plugin_versions(result: Mapping[str, Any]) -> dict[str, str]:
    """The other versions may differ from machine to machine."""
    return {k: v for k, v in result["versions"].items() if k not in ("python", *LIBRARIES)}


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def place(self, key: str) -> Path:
        return self.folder / "runs" / key

    def has(self, key: str) -> bool:
        return (self.place(key) / RESULT).exists()

    def lock(self, name: str) -> BaseFileLock:
        """The system releases it if its holder dies."""
        with creating(self.folder):
            (self.folder / ".locks").mkdir(exist_ok=True)
        return FileLock(self.folder / ".locks" / name)

    def entries(self) -> list[Entry]:
        if not (path := self.folder / INDEX).exists():
            return []
        try:
            index = json.loads(path.read_bytes())
            check_format_version(index["format_version"], FORMAT_VERSION, str(path))
            return [Entry(**entry) for entry in index["entries"]]
        except (KeyError, TypeError, ValueError) as error:
            raise UsageError(
                f"{path} is damaged. Delete it, and run the suite again to rebuild it."
            ) from error

    def enter(self, entries: Iterable[Entry], unrunnable: Collection[str] = ()) -> list[Entry]:
        """Return the finished cells that now stand for another run. Their old runs stay on disk.

        A cell keeps its finished run if its new one has an `unrunnable` key.
        """
        with self.lock(INDEX):
            cells, replaced = {entry.cell: entry for entry in self.entries()}, []
            for entry in entries:
                old = cells.get(entry.cell)
                if old and old.key != entry.key and self.has(old.key):
                    if entry.key in unrunnable:
                        continue
                    replaced.append(old)
                cells[entry.cell] = entry
            listed = [entry.model_dump() for entry in cells.values()]
            index = {"format_version": FORMAT_VERSION, "entries": listed}
            write_atomically(self.folder / INDEX, json.dumps(index, indent=1).encode())
        return replaced

    def store(self, key: str, files: Mapping[str, bytes]) -> None:
        """With the key's lock held."""
        place = self.place(key)
        with suppress(OSError):  # writing then fails, and says why
            place.mkdir(parents=True, exist_ok=True)
        for name in sorted(files, key=lambda name: name == RESULT):  # it marks the run as finished
            write_atomically(place / name, files[name])
        if RESULT in files:
            (place / FAILURE).unlink(missing_ok=True)

    def adopt(self, key: str, result: Mapping[str, Any]) -> None:
        """Keep the result of a run that was done elsewhere, unless it has been done here."""
        with self.lock(key):
            if not self.has(key):
                self.store(key, {RESULT: json.dumps(result, indent=2).encode()})

    def failure(self, key: str) -> str | None:
        path = self.place(key) / FAILURE
        return path.read_text("utf-8") if path.exists() else None
