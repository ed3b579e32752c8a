"""The folder in which a run keeps its config, model and results."""

import itertools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path

from filelock import FileLock, Timeout

from itsframe.config import Config, resolve
from itsframe.config_file import read_toml
from itsframe.errors import UsageError
from itsframe.files import (
    CHECKPOINT,
    CONFIG,
    HISTORY,
    MODEL,
    PREDICTIONS,
    RESULT,
    creating,
    write_atomically,
)
from itsframe.training import model_file
from itsframe.training.classifier import Classifier
from itsframe.training.runtime import choose_device

LOCK = ".lock"
FILES = RESULT, MODEL, HISTORY, PREDICTIONS, CHECKPOINT, CONFIG
MAY_CHANGE = "device", "threads"  # on resuming


def load(run_dir: str | PathLike[str], device: object = "auto") -> Classifier:
    """Open a saved model, given its folder or the file itself."""
    path = Path(run_dir).expanduser()
    if (path / CHECKPOINT).exists() and not (path / MODEL).exists():
        raise UsageError(
            f"The run in {path} is unfinished. Go on with: itsframe run --resume --out {path}"
        )
    return model_file.read(path / MODEL if path.is_dir() else path, choose_device(str(device)))


def fresh_folder(stem: Path) -> Path:
    """Create and return the first of `stem-1`, `stem-2`... that does not exist."""
    with creating(stem.parent):
        for number in itertools.count(1):
            with suppress(FileExistsError):
                folder = stem.with_name(f"{stem.name}-{number}")
                folder.mkdir()
                break
    return folder


@contextmanager
def claim(folder: Path, config: Config, *, resume: bool) -> Iterator[None]:
    """Reserve the folder before any work is done, and release it if the run leaves nothing."""
    with creating(folder):
        try:
            lock = FileLock(folder / LOCK, timeout=0)
            lock.acquire()
        except Timeout:
            raise UsageError(f"Another run is at work in {folder}. Choose another --out.") from None
    started = False
    try:
        if resume and (folder / CONFIG).exists():
            _check_resumable(folder, config)
        else:
            _check_unused(folder)
            started = True
            write_atomically(folder / CONFIG, config.to_toml().encode())
        yield
    finally:
        with suppress(OSError):
            (folder / LOCK).unlink()
        lock.release()
        if started and not (folder / MODEL).exists() and not (folder / CHECKPOINT).exists():
            with suppress(OSError):
                (folder / CONFIG).unlink(missing_ok=True)
                folder.rmdir()


def save(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        if name != CONFIG:  # `claim` wrote it
            write_atomically(folder / name, content)
    (folder / CHECKPOINT).unlink(missing_ok=True)


def _check_unused(folder: Path) -> None:
    for name in FILES:
        if (folder / name).exists():
            unfinished = (folder / CONFIG).exists() and not (folder / RESULT).exists()
            advice = "Add --resume to go on with it, or choose" if unfinished else "Choose"
            raise UsageError(f"{folder} already holds {name}. {advice} another --out.")


def _check_resumable(folder: Path, config: Config) -> None:
    if (folder / RESULT).exists():
        raise UsageError(f"The run in {folder} has finished, so there is nothing to resume.")
    stored, wanted = resolve(read_toml(folder / CONFIG)).to_dict(), config.to_dict()
    changed = [key for key in {**stored, **wanted} if stored.get(key) != wanted.get(key)]
    if changed := [key for key in changed if key not in MAY_CHANGE]:
        raise UsageError(
            f"The run in {folder} has other settings for {', '.join(changed)}. Resume it with no "
            "other flags, or choose another --out."
        )
    for name in FILES:  # drafts that a killed run left
        for draft in folder.glob(f".{name}.*"):
            draft.unlink()
