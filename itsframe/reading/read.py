"""The one way in for users' data, whatever form it has."""

import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from os import PathLike
from pathlib import Path
from traceback import walk_stack
from typing import TYPE_CHECKING, Any

import numpy as np

from itsframe.config import validate_data
from itsframe.data.columns import is_text
from itsframe.data.series import SeriesSet
from itsframe.data_options import DataOptions
from itsframe.errors import DataWarning, UsageError
from itsframe.reading import arrays
from itsframe.reading.clock import Clock
from itsframe.reading.layout import Context, Layout, Reading
from itsframe.reading.names import USUAL, listed, plain

if TYPE_CHECKING:
    from itsframe.reading.reader import Request
    from itsframe.reading.table import Table

Axes = str | Sequence[str] | None


def read(source: Any, *, labels: Any = None, axes: Axes = None, **options: Any) -> SeriesSet:
    """Series from paths, a pandas or polars frame, an array, or a list of (times, values).

    `options` are the `--data.*` flags. `labels` is a second table: a path or a frame.
    """
    reading = read_any(source, validate_data(options), labels=labels, axes=axes)
    warn(reading.notes)
    return reading.series


def warn(notes: list[str]) -> None:
    """What a command would print, less the columns and classes that it always names."""
    if told := [note for note in notes if not note.startswith(("Columns", "Classes:"))]:
        ours = takewhile(
            lambda pair: pair[0].f_globals.get("__name__", "").startswith("itsframe."),
            walk_stack(sys._getframe()),
        )
        warnings.warn("\n".join(told), DataWarning, stacklevel=len(list(ours)) + 1)


def read_any(
    source: Any,
    options: DataOptions,
    *,
    labels: Any = None,
    axes: Axes = None,
    trained: Layout | None = None,
    labelled: bool = True,
    positive: str | None = None,
) -> Reading:
    """With `trained`, as that model's files were read. Unless `labelled`, labels are skipped."""
    context = Context.of(options, trained)
    if _paths(source) or _is_frame(source):
        return _read_tables(source, labels, context, labelled=labelled, positive=positive)
    if unusable := context.typed - {"columns", "allow", "validation_share", "min_observations"}:
        raise UsageError(f"The option '{min(unusable)}' is for tables, not for arrays or lists.")
    if labels is not None:
        raise UsageError("A table of labels needs ids, which arrays and lists lack.")
    series = _from_memory(source, axes, options.columns or (trained.unnamed if trained else ()))
    if trained and series is not source:
        series = _as_trained(series, trained, context.notes)
    typed = options.model_dump(
        mode="json", include={"allow", "min_observations"}, exclude_defaults=True
    )
    if isinstance(series.layout, Layout):
        kept = series.layout.model_copy(update={"options": series.layout.options | typed})
        return Reading(series, kept, context.notes, kept.clock or Clock())
    names = series.recordings.channels
    layout = Layout(
        options=typed,
        clock=(clock := Clock(seconds=series.unit_seconds)),
        channels=names,
        static=tuple(series.static),
        categorical=tuple(name for name, column in series.static.items() if is_text(column)),
        columns=options.columns,
    )
    return Reading(series, layout, context.notes, clock)


def _from_memory(source: Any, axes: Axes, names: Sequence[str]) -> SeriesSet:
    if isinstance(source, SeriesSet):
        return source
    if not hasattr(source, "__len__"):
        raise UsageError(
            f"Cannot read a {type(source).__name__}. Give paths, a frame, an array, or a list of "
            "(times, values)."
        )
    if axes is None and arrays.is_list_of_series(source):
        return arrays.from_list(list(source), names)
    return arrays.from_array(source, axes, names)


def _as_trained(series: SeriesSet, trained: Layout, notes: list[str]) -> SeriesSet:
    """With the model's own spellings, and without the channels that it does not know."""
    flat = series.recordings
    names = [trained.channel(name) for name in flat.channels]
    if tuple(names) == flat.channels or not any(names):
        return series
    if unknown := [name for name, known in zip(flat.channels, names, strict=True) if not known]:
        notes.append(f"Skipped channels that the model does not know: {listed(unknown)}.")
    spelled = tuple(known or name for name, known in zip(flat.channels, names, strict=True))
    kept = flat.where(np.array(list(map(bool, names)))[flat.channel])
    return SeriesSet.whole(replace(kept, channels=spelled))


def _read_tables(
    source: Any, labels: Any, context: Context, *, labelled: bool, positive: str | None
) -> Reading:
    # Arrow is imported only now: series from memory, and the built-in data sets, never need it.
    from itsframe.reading.assembly import Assembly
    from itsframe.reading.loading import Loader, frame_table
    from itsframe.reading.reader import Request

    options, loader = context.options, Loader(context.options.gigabytes, context.notes)

    def open_labels(request: "Request") -> "Table":
        paths = _paths(labels)
        return loader.table(paths, request) if paths else frame_table(labels, "The labels")

    if paths := _paths(source):
        keys = {name for tier in USUAL["time"] for name in tier} | set(map(plain, options.time))
        request = Request(keys, options.columns, options.sheet)
        table = loader.table(
            paths, request, test=options.test, without=_paths(labels), reader=options.reader
        )
    else:
        table = frame_table(source, "The frame")
    assembly = Assembly(table, None if labels is None else open_labels, context, labelled=labelled)
    return assembly.read(positive)


def _paths(source: Any) -> list[Path]:
    several = source if isinstance(source, list | tuple) else [source]
    if not all(isinstance(one, str | PathLike) for one in several):
        return []
    return [Path(one).expanduser() for one in several]


def _is_frame(source: Any) -> bool:
    if isinstance(source, np.ndarray | list):
        return False
    return isinstance(source, Mapping) or hasattr(source, "collect") or hasattr(source, "columns")
