"""Keeps parsed series on disk, memory-mapped, so that raw files are parsed once."""

import inspect
import json
import shutil
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from hashlib import sha256
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from itsframe.data.recordings import Recordings
from itsframe.data.series import SeriesSet
from itsframe.errors import UsageError
from itsframe.files import UNREADABLE, cache_folder


def cached(
    parse: Callable[..., SeriesSet], files: Sequence[Path], *arguments: str, version: int = 1
) -> SeriesSet:
    """Return `parse(files, *arguments)`, from the cache if it has been parsed before.

    A change to a file, to the module that defines `parse` or to itsframe's version makes a new
    entry. Raise `version` when code elsewhere changes what `parse` returns.
    """
    watched = [*files, Path(__file__), Path(inspect.getfile(parse))]
    stamps = [(str(f.resolve()), f.stat().st_size, f.stat().st_mtime_ns) for f in watched]
    key = sha256(
        repr(
            (parse.__qualname__, arguments, version, metadata.version("itsframe"), stamps)
        ).encode()
    ).hexdigest()
    entry = cache_folder() / "parsed" / key[:32]
    with suppress(*UNREADABLE):
        return _load(entry)
    try:
        series = parse(files, *arguments)
    except UNREADABLE as error:
        raise UsageError(
            f"Cannot read {', '.join(map(str, files))}: {error}\n"
            "A file is damaged or is not the publisher's. Replace it, or delete it to download it."
        ) from error
    # As they will be once loaded, where any integer stands for an array.
    series = replace(
        series, unit_seconds=series.unit_seconds and float(series.unit_seconds), layout=None
    )
    # A cache that cannot be written, or that another process just filled, costs only time.
    with suppress(OSError):
        _save(series, entry)
    return series


def _save(series: SeriesSet, entry: Path) -> None:
    shutil.rmtree(entry, ignore_errors=True)
    entry.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=entry.parent) as scratch:
        draft = Path(scratch, "entry")
        draft.mkdir()
        arrays: list[Any] = []

        def encode(part: Any) -> Any:
            if isinstance(part, np.ndarray):
                arrays.append(part.astype(np.str_) if part.dtype == object else part)
                return len(arrays) - 1
            return {field.name: getattr(part, field.name) for field in fields(part)}

        (draft / "layout.json").write_text(json.dumps(series, default=encode))
        for number, array in enumerate(arrays):
            np.save(draft / f"{number}.npy", array, allow_pickle=False)
        draft.rename(entry)


def _load(entry: Path) -> SeriesSet:
    def array(number: str) -> Any:
        return np.asarray(np.load(entry / f"{number}.npy", mmap_mode="r"))

    # The only integers in a layout are the numbers of its array files.
    layout = json.loads((entry / "layout.json").read_text(), parse_int=array)
    flat = layout.pop("recordings")
    return SeriesSet(Recordings(tuple(flat.pop("channels")), **flat), **layout)
