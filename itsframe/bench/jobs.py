"""One run as a worker gets it. Its data travels apart, and only once to each machine."""

import shutil
import tempfile
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import joblib

from itsframe.files import write_atomically


class Parcel(NamedTuple):
    """Prepared data, in a private folder of each machine's temporary files."""

    folder: str
    name: str

    @property
    def path(self) -> Path:
        return Path(tempfile.gettempdir(), self.folder, self.name)

    def deliver(self, content: bytes) -> None:
        self.path.parent.mkdir(mode=0o700, exist_ok=True)
        write_atomically(self.path, content)

    def open(self) -> Any:
        return joblib.load(self.path, mmap_mode="c")  # so a machine's workers share one copy


class Parcels:
    """Makes parcels, and removes them afterwards."""

    def __init__(self) -> None:
        self.folder = f"itsframe-{uuid.uuid4().hex}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        discard(self.folder)

    def pack(self, data: object) -> Parcel:
        parcel = Parcel(self.folder, uuid.uuid4().hex)
        parcel.path.parent.mkdir(mode=0o700, exist_ok=True)
        joblib.dump(data, parcel.path)
        return parcel


def discard(folder: str) -> None:
    shutil.rmtree(Path(tempfile.gettempdir(), folder), ignore_errors=True)


@dataclass(frozen=True)
class Job:
    config: Mapping[str, Any]
    versions: Mapping[str, str]
    """Of the plugins that its key stands for. A worker with others must not run it."""
    parcel: Parcel


@dataclass(frozen=True)
class Terms:
    """What holds for all the jobs of one command."""

    timeout: float | None = None
    keep_models: bool = False
    plugin_files: Mapping[str, bytes] = field(default_factory=dict)
