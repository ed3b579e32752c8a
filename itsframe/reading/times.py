"""Columns of times."""

import re
from contextlib import suppress
from pathlib import PurePosixPath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from itsframe.data.columns import Floats
from itsframe.errors import UsageError
from itsframe.lengths import SECONDS
from itsframe.reading.clock import Clock
from itsframe.reading.dates import DAY, Parsed, civil_days, parse_dates
from itsframe.reading.names import last_word
from itsframe.reading.numbers import GRAMMARS, NO_VALUE, NumberParser, floats
from itsframe.reading.table import Column, Part

EPOCH_SECONDS = 3e8, 4.2e9  # from 1979 to 2103
UNITS_IN_NAMES = SECONDS | dict.fromkeys(["jd", "mjd", "hjd", "bjd"], DAY)


class TimeParser:
    def __init__(
        self, numbers: NumberParser, order: str | None, usual_order: str | None, unit: str | None
    ) -> None:
        self._numbers, self._chosen, self.order = numbers, order, order or usual_order
        self._unit = unit and SECONDS[unit]

    def parse(self, columns: list[Column], like: Clock | None) -> tuple[Floats, Clock]:
        """The sum of the columns, in the units of `like` if it is given."""
        column, *clock_times = columns
        times, style, order = self._parse(column)
        self.order = order or self.order
        for other in clock_times:
            of_day, other_style, _ = self._parse(other)
            if style not in ("date", "zoned") or other_style != "duration":
                raise UsageError(
                    f"The columns '{column.name}' and '{other.name}' are not a date and a clock "
                    "time, so they cannot be added. Choose one with --data.time."
                )
            times += of_day
        clock = Clock.model_validate({"style": style, "seconds": 1.0})
        if style == "number":
            clock = self._numeric_clock(column.name, times, like)
        if like is None or np.isnan(times).all():
            return times, like or clock
        factor = self._factor(column, clock, like)
        return times * factor, Clock(style=clock.style, seconds=like.seconds, factor=factor)

    def point(self, text: str, flag: str, like: Clock) -> float:
        """A time typed as an option. A plain number is in the units of the series."""
        with suppress(ValueError):
            if like.style in ("number", "epoch"):
                return float(text)
        part = Part("The options", PurePosixPath(), 1)
        return float(self.parse([Column(flag, pa.chunked_array([[text]]), [part])], like)[0][0])

    def _parse(self, column: Column) -> Parsed:
        column = column.decoded()
        cells, kind = column.cells, column.cells.type
        if pa.types.is_date(kind):
            cells = cells.cast(kind := pa.timestamp("ms"))
        if pa.types.is_temporal(kind):
            return _from_ticks(cells)
        if column.is_text and not _starts_with_a_number(cells):
            for zone in None, "UTC":
                with suppress(pa.ArrowInvalid):  # ISO 8601 needs no pattern matching
                    return _from_ticks(cells.cast(pa.timestamp("us", zone)))
            return parse_dates(column, self._chosen, self.order)
        values, words = self._numbers.parse(column)
        if words is not None:
            raise column.refuse(
                words.argmax(), "is not a number, as the first time is. Correct it."
            )
        least, greatest = _extremes(values)
        if 1900_01_01 <= least <= greatest <= 2099_12_31:
            known = np.nan_to_num(values, nan=least)
            days = civil_days(known // 10_000, known // 100 % 100, known % 100)
            if not (days % 1 != 0).any():
                return Parsed(np.where(np.isnan(values), np.nan, days * DAY), "date")
        return Parsed(values, "number")

    def _numeric_clock(self, name: str, times: Floats, like: Clock | None) -> Clock:
        if not self._unit and not (like and like.style == "number"):
            least, greatest = _extremes(times)
            for seconds in 1.0, 1e-3, 1e-6, 1e-9:
                if EPOCH_SECONDS[0] <= least * seconds and greatest * seconds <= EPOCH_SECONDS[1]:
                    return Clock(style="epoch", seconds=seconds)
        return Clock(seconds=self._unit or UNITS_IN_NAMES.get(last_word(name)))

    def _factor(self, column: Column, clock: Clock, like: Clock) -> float:
        if clock.seconds and like.seconds:
            return clock.seconds / like.seconds
        if {clock.style, like.style} <= {"number", "epoch"}:
            return 1.0
        if self._unit:
            return 1 / self._unit
        kinds = [
            {"number": "plain number", "zoned": "date"}.get(c.style, c.style) for c in (clock, like)
        ]
        raise UsageError(
            f"'{column.name}' holds {kinds[0]}s, but the times that it must match are {kinds[1]}s. "
            "Say what the plain numbers count, as in --data.time-unit h."
        )


def _from_ticks(cells: pa.ChunkedArray) -> Parsed:
    kind = cells.type
    ticks = floats(cells.cast(pa.int32() if kind.bit_width == 32 else pa.int64()))
    style = "duration" if not pa.types.is_timestamp(kind) else "zoned" if kind.tz else "date"
    ticks /= round(1 / SECONDS[kind.unit])
    return Parsed(ticks, style)


def _extremes(values: Floats) -> tuple[float, float]:
    return np.fmin.reduce(values, initial=np.nan), np.fmax.reduce(values, initial=np.nan)


def _starts_with_a_number(cells: pa.ChunkedArray) -> bool:
    for chunk in cells.chunks:
        texts = pc.utf8_lower(pc.utf8_trim_whitespace(chunk.drop_null()))
        if len(given := texts.filter(pc.invert(pc.is_in(texts, NO_VALUE)))):
            return any(re.match(grammar, given[0].as_py()) for grammar in GRAMMARS.values())
    return True
