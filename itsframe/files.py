"""Where itsframe keeps its own files, and how it writes any file."""

import lzma
import os
import tarfile
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from itsframe.errors import ItsframeError, UsageError

RESULT_VERSION = 1
LIBRARIES = "numpy", "scikit-learn", "torch"  # a result has their versions, but they do not name it
# In a run's folder.
CONFIG, MODEL, RESULT = "config.toml", "model.safetensors", "result.json"
HISTORY, PREDICTIONS, CHECKPOINT = "history.csv", "predictions.csv", "checkpoint.safetensors"
UNREADABLE = (
    OSError,
    EOFError,
    ValueError,
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
)


def cache_folder() -> Path:
    return Path(os.environ.get("ITSFRAME_CACHE") or platformdirs.user_cache_path("itsframe"))


def write_atomically(path: Path, content: bytes) -> None:
    """Leave `path` either as it was or complete, whenever the process dies."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise ItsframeError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def check_new(path: Path, overrule: str | None) -> None:
    """`overrule` is how a user would ask to overwrite, or None if they have."""
    if overrule and path.exists():
        raise UsageError(f"{path} already exists. Choose another name, or add {overrule}.")


def write_new(path: Path, content: bytes, overrule: str | None) -> None:
    check_new(path, overrule)
    with suppress(OSError):  # writing then fails, and says why
        path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content)


@contextmanager
def creating(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise UsageError(f"Cannot use {folder}: {error.strerror}. Choose another --out.") from error
