"""`--data.since` and `--data.until`: the stretch of a recording that a series may see."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from itsframe.data.columns import Floats, Indices, Mask
from itsframe.errors import UsageError
from itsframe.lengths import OWN_UNITS, Length
from itsframe.reading.clock import Clock
from itsframe.reading.label_table import LabelTable
from itsframe.reading.layout import Context
from itsframe.reading.texts import NOTHING, Codes
from itsframe.reading.times import TimeParser

EDGES = {"since": -np.inf, "until": np.inf}


class Cuts(NamedTuple):
    """One for each recording; or, if the table of labels has the times, for each of its rows."""

    recording: Indices
    since: Floats
    until: Floats
    label_row: Indices | None

    def rows_outside(self, ids: Codes, time: Floats) -> tuple[Mask, Mask]:
        """The rows that are too early for every series of their recording, and those too late."""
        masks = []
        for edges, sign in (self.since, -1), (self.until, 1):
            if np.isinf(edges).all():
                masks.append(np.zeros(len(time), bool))
                continue
            widest = np.full(len(ids.names) + 1, -np.inf)
            np.maximum.at(widest, self.recording, sign * edges)
            masks.append(sign * time > widest[ids.codes])
        return masks[0], masks[1]


def read_cuts(
    context: Context,
    ids: Codes,
    time: Floats,
    labels: LabelTable | None,
    parser: TimeParser,
    clock: Clock,
) -> Cuts:
    columns = {edge: labels.named[edge] for edge in EDGES if labels and edge in labels.named}
    recording, rows = np.arange(len(ids.names)), None
    if labels and columns:
        rows = np.flatnonzero(labels.ids.codes != NOTHING)
        recording = labels.ids.codes[rows].astype(np.int64)
        if lacking := len(ids.names) - len(np.unique(recording)):
            context.notes.append(f"Left out {lacking:,} ids that have no row in the labels.")

    def edge(name: str) -> Floats:
        text = getattr(context.options, name)
        if labels and rows is not None and name in columns:
            column = labels.table[columns[name]]
            times = parser.beside(column, clock)[rows]
            # To read on to the end for some series only would tell them from the rest.
            if np.isnan(times).any():
                raise column.refuse(
                    rows[np.isnan(times).argmax()], "is no time. Give each row one."
                )
            return times
        if context.trained and text in context.trained.cut_columns:
            context.notes.append(f"No labels give '{text}', so nothing is cut off there.")
        elif text is not None:
            return _fixed(name, text, ids, time, parser, clock)[recording]
        return np.full(len(recording), EDGES[name])

    since, until = edge("since"), edge("until")
    if (since > until).any():
        name = ids.names[recording[(since > until).argmax()]]
        raise UsageError(f"For the id '{name}', --data.since is later than --data.until.")
    return Cuts(recording, since, until, rows)


def _fixed(name: str, text: str, ids: Codes, time: Floats, parser: TimeParser, clock: Clock) -> Any:
    with suppress(ValueError):
        if (length := Length.parse(text)).unit != OWN_UNITS[0] and not length.in_rows:
            first = np.full(len(ids.names) + 1, np.nan)
            np.fmin.at(first, ids.codes, time)
            return np.nan_to_num(first) + length.in_units(clock.seconds)
    if text[:1].isalpha() and not any(map(str.isdigit, text)):
        raise UsageError(f"--data.{name} '{text}' is neither a time nor a column of --labels.")
    return np.full(len(ids.names), parser.point(text, f"--data.{name}", clock))
