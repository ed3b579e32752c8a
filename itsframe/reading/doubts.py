"""Signs that a table would be read otherwise than its author meant."""

from collections.abc import Collection

import numpy as np

from itsframe.data.columns import Floats, Mask
from itsframe.errors import UsageError, suggestion
from itsframe.reading.dates import DAY
from itsframe.reading.layout import Context
from itsframe.reading.names import listed, matches
from itsframe.reading.roles import Roles
from itsframe.reading.table import Table
from itsframe.reading.texts import NOTHING, Codes, read_codes

TOTALS = "total", "totals", "grand total", "subtotal", "sum", "mean", "average"
LEAST_WRAP = 16 * 3600
MANY_REPEATS = 0.1


def without_totals(ids: Codes, time: Floats, context: Context) -> tuple[Codes, Mask]:
    """The ids less a spreadsheet's summary lines, which have no time; and the rows of those."""
    names: list[str | None] = list(ids.names)
    rows = np.zeros(len(time), bool)
    for code, name in enumerate(ids.names):
        if name.casefold().rstrip(":") in TOTALS and np.isnan(time[own := ids.codes == code]).all():
            names[code], rows = None, rows | own
            context.notes.append(f"Left out the summary row '{name}'.")
    return ids.renamed(names), rows


def check_midnight(table: Table, roles: Roles, ids: Codes, time: Floats) -> None:
    """Times of day in order but for a jump back to the small hours have passed midnight."""
    if np.nanmin(time) < 0 or np.nanmax(time) >= DAY:
        return
    track = ids.codes.astype(np.int64)
    if "channel" in roles.named:
        channels = read_codes(table[roles.named["channel"]])
        track = track * (len(channels.names) + 1) + channels.codes
    rows = np.flatnonzero(~np.isnan(time) & (ids.codes != NOTHING))
    rows = rows[track[rows].argsort(kind="stable")]
    steps = np.diff(time[rows]) * (np.diff(track[rows]) == 0)
    if (steps < 0).any() and (steps[steps < 0] <= -LEAST_WRAP).all():
        raise table[roles.time[0]].refuse(
            rows[(steps < 0).argmax() + 1],
            "seems to be on the next day. Add a column of dates, or count on past midnight, as in "
            "24:05. If it is the same day, sort the rows by time.",
        )


def check_repeats(repeats: int, values: int, roles: Roles, context: Context) -> None:
    """Many repeated times mean that some column tells those rows apart."""
    if repeats > MANY_REPEATS * values:
        problem = f"{repeats:,} of {values:,} values repeat a time of their channel"
        if "id" not in roles.named and context.options.id:
            raise UsageError(
                f"{problem}, and there is no column '{context.options.id}', as there was in "
                "training. Name the column of ids with --data.id."
            )
        if roles.other_times and not context.options.time:
            raise UsageError(
                f"{problem}, so '{roles.time[0]}' may not be the whole time: there is also "
                f"{listed(roles.other_times)}. Choose with --data.time, which adds up several, as "
                "in --data.time date,hour."
            )
    if repeats:
        context.notes.append(
            f"Values that repeat a time of their channel: {repeats:,}. Each set became its mean."
        )


def check_patterns(context: Context, names: Collection[str]) -> None:
    """A mistyped name would otherwise leave in what the user meant to take out."""
    for option in "static", "include", "ignore", "categorical", "events", "missing", "range":
        for pattern in context.firm(option) or ():
            if option in ("missing", "range"):
                pattern = pattern.rpartition("=")[0] or "*"
            if not any(matches(name, [pattern]) for name in names):
                advice = suggestion(pattern, names) if len(names) < 40 else ""
                raise UsageError(
                    f"No column or channel matches --data.{option} '{pattern}'. {advice}".strip()
                )
