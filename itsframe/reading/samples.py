"""From recordings to the series that are classified: whole, cut off, or windows."""

from dataclasses import replace
from typing import Any

import numpy as np

from itsframe.data.classes import positive_class
from itsframe.data.columns import Floats, Mask, firsts, lexical_key
from itsframe.data.counting import contents
from itsframe.data.recordings import Recordings
from itsframe.data.series import SeriesSet
from itsframe.data.windows import Track, Windowing, Windows
from itsframe.errors import UsageError
from itsframe.reading.clock import Clock
from itsframe.reading.cuts import Cuts
from itsframe.reading.layout import Context
from itsframe.reading.names import listed
from itsframe.reading.texts import NOTHING, Codes


def stretches(flat: Recordings, ids: list[str], cuts: Cuts, clock: Clock) -> SeriesSet:
    """Each runs from its first observation inside the cut to its last."""
    names = np.array(ids, object)[cuts.recording]
    first, last = (edge[cuts.recording] for edge in flat.extents())
    series = SeriesSet(flat, cuts.recording, first, last, names, unit_seconds=clock.seconds)
    if cuts.label_row is None:
        return series
    # Where a cut holds nothing, any instant inside it will do.
    start, end = first.clip(cuts.since, cuts.until), last.clip(cuts.since, cuts.until)
    _, start, end = contents(replace(series, start=start, end=end))
    notes = {"time": cuts.until} if np.isfinite(cuts.until).all() else {}
    return replace(series, start=start, end=end, notes=notes)


def windows(
    context: Context,
    ids: Codes,
    time: Floats,
    outside: Mask,
    clock: Clock,
    labels: tuple[Track, list[str]] | None,
    positive: str | None,
) -> Windows:
    options, (track, classes) = context.options, labels or (None, [])
    assert options.window is not None
    code = 0
    if options.label_rule == "any" and classes:
        if (name := positive_class(classes, positive)) is None:
            raise UsageError("--data.label-rule any needs two classes, or else --positive CLASS.")
        code = classes.index(name)
    rule = options.label_rule
    windowing = Windowing(
        options.window, options.stride, options.horizon, rule, code, clock.seconds
    )
    cut = windowing.cut(_distinct_times(ids, time, outside), track)
    short = [ids.names[n] for n in np.setdiff1d(np.arange(len(ids.names)), cut.recording)]
    if not len(cut.end):
        raise UsageError(f"Every recording is shorter than --data.window {options.window}.")
    if short:
        context.notes.append(
            f"{len(short):,} recordings are shorter than a window: {listed(short)}."
        )
    return cut


def _distinct_times(ids: Codes, time: Floats, outside: Mask) -> list[Any]:
    kept = ~outside & ~np.isnan(time) & (ids.codes != NOTHING)
    places = np.sort(lexical_key(ids.codes[kept], time[kept]), kind="stable")
    places = places[firsts(places)]
    return np.split(places.imag.copy(), places.real.searchsorted(np.arange(1, len(ids.names))))
