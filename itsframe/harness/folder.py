"""The folder in which a run keeps its config, model and results."""

import csv
import io
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any

from itsframe.config import Config
from itsframe.data.columns import Floats
from itsframe.data.series import SeriesSet
from itsframe.errors import ItsframeError, UsageError
from itsframe.files import write_atomically
from itsframe.training import model_file
from itsframe.training.classifier import Classifier
from itsframe.training.loop import History
from itsframe.training.runtime import choose_device

CONFIG, MODEL, RESULT = "config.toml", "model.safetensors", "result.json"
HISTORY, PREDICTIONS = "history.csv", "predictions.csv"
FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)[=+\-@\t\r]")


def load(run_dir: str | PathLike[str], device: object = "auto") -> Classifier:
    """Open the model of a finished run, given its folder or the model file itself."""
    path = Path(run_dir).expanduser()
    return model_file.read(path / MODEL if path.is_dir() else path, choose_device(str(device)))


def fresh_folder(stem: Path) -> Path:
    """Create and return the first of `stem-1`, `stem-2`... that does not exist."""
    with _creating(stem.parent):
        for number in itertools.count(1):
            with suppress(FileExistsError):
                folder = stem.with_name(f"{stem.name}-{number}")
                folder.mkdir()
                break
    return folder


@contextmanager
def claim(folder: Path, config: Config) -> Iterator[None]:
    """Reserve the folder before any work is done, and release it if the run leaves nothing."""
    with _creating(folder):
        for name in RESULT, MODEL, HISTORY, PREDICTIONS, CONFIG:
            if (folder / name).exists():
                raise UsageError(f"{folder} already holds {name}. Choose another --out.")
        (folder / CONFIG).touch(exist_ok=False)  # of two runs that start at once, one fails here
    try:
        _write(folder / CONFIG, config.to_toml().encode())
        yield
    finally:
        if not (folder / MODEL).exists():
            with suppress(OSError):
                (folder / CONFIG).unlink()
                folder.rmdir()


def save(
    folder: Path,
    classifier: Classifier,
    history: History,
    test: SeriesSet,
    probabilities: Floats,
    result: Mapping[str, Any],
) -> None:
    _write(folder / MODEL, model_file.encode(classifier))
    columns = list(dict.fromkeys(["epoch", *(key for row in history.epochs for key in row)]))
    _write(
        folder / HISTORY, _csv(columns, ([row.get(c) for c in columns] for row in history.epochs))
    )
    _write(folder / PREDICTIONS, _predictions(classifier, test, probabilities))
    # Written last: a folder that has it is complete.
    _write(folder / RESULT, json.dumps(result, indent=2).encode() + b"\n")


def _predictions(classifier: Classifier, test: SeriesSet, probabilities: Floats) -> bytes:
    assert test.labels is not None
    classes = classifier.classes_
    columns = test.ids, classes[probabilities.argmax(axis=1)], *probabilities.T, test.labels
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return _csv(["id", "label", *(f"p_{name}" for name in classes), "true_label"], rows)


def _csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_as_text, row) for row in itertools.chain([header], rows))
    return text.getvalue().encode()


def _as_text(cell: object) -> object:
    """Keep a spreadsheet from running an id or a label as a formula."""
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def _write(path: Path, content: bytes) -> None:
    try:
        write_atomically(path, content)
    except OSError as error:
        raise ItsframeError(f"Cannot write {path}: {error.strerror}.") from error


@contextmanager
def _creating(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise UsageError(f"Cannot use {folder}: {error.strerror}. Choose another --out.") from error
