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
from itsframe.reading.layout import Context
from itsframe.reading.names import last_word
from itsframe.reading.numbers import GRAMMARS, NO_VALUE, NumberParser, floats
from itsframe.reading.table import Column, Part

EPOCH_SECONDS = 3e8, 4.2e9  # from 1979 to 2103
CLOCK_FIELDS = (3600, 24), (60, 60), (1, 60)
DATED = "date", "zoned", "epoch"
UNITS_IN_NAMES = SECONDS | dict.fromkeys(["jd", "mjd", "hjd", "bjd"], DAY)


class TimeParser:
    def __init__(self, numbers: NumberParser, context: Context) -> None:
        options = context.options
        self._numbers, self._chosen = numbers, context.firm("dates")
        self.order: str | None = options.dates
        self._unit = SECONDS[options.time_unit] if options.time_unit else None
        self._unit_is_firm = "time_unit" in context.typed

    def parse(self, columns: list[Column], trained: Clock | None) -> tuple[Floats, Clock]:
        """The sum of the columns, in the units of the training data if there was any."""
        # Numbers that only happen to be large must not become dates for a model that knew none.
        may_be_epoch = trained is None or trained.seconds is not None
        times, clock = self._one(columns[0], may_be_epoch)
        for column in columns[1:]:
            more, unit = self._one(column, may_be_epoch=False)
            if not clock.seconds or not unit.seconds or unit.style in DATED:
                raise UsageError(
                    f"The columns '{columns[0].name}' and '{column.name}' are not a day and a time "
                    "of day, so they cannot be added. Choose one with --data.time."
                )
            times += more * (unit.seconds / clock.seconds)
        if trained is None or np.isnan(times).all():
            return times, trained or clock
        factor = self._factor(columns[0], clock, trained)
        return times * factor, Clock(style=clock.style, seconds=trained.seconds, factor=factor)

    def beside(self, column: Column, data: Clock) -> Floats:
        """Times that are to be compared with the data's, such as cut-offs."""
        times, clock = self._one(column, may_be_epoch=data.style != "number")
        if (
            clock.style == "number"
            and data.style in ("number", "epoch")
            and not (clock.seconds and data.seconds)
        ):
            return times * data.factor
        if {clock.style, data.style} == {"date", "zoned"}:
            lacking = (
                "has no zone, but the data's times do"
                if data.style == "zoned"
                else "has a zone, but the data's times do not"
            )
            raise column.refuse(
                np.isfinite(times).argmax(),
                f"{lacking}. Write both alike, as in 2024-06-01T00:00+02:00.",
            )
        return times * self._factor(column, clock, data)

    def point(self, text: str, flag: str, data: Clock) -> float:
        """A time typed as an option. A plain number is in the units of the series."""
        with suppress(ValueError):
            if data.style in ("number", "epoch"):
                return float(text)
        part = Part("The options", PurePosixPath(), 1)
        return float(self.beside(Column(flag, pa.chunked_array([[text]]), [part]), data)[0])

    def _one(self, column: Column, may_be_epoch: bool) -> tuple[Floats, Clock]:
        times, style, order = self._parse(column)
        self.order = order or self.order
        if style != "number":
            return times, Clock.model_validate({"style": style, "seconds": 1.0})
        stated = UNITS_IN_NAMES.get(last_word(column.name))
        stated = self._unit if self._unit_is_firm else stated
        least, greatest = (_epoch_unit(time) for time in _extremes(times))
        if least and greatest and (stated == least or (may_be_epoch and not stated)):
            if least != greatest:
                raise column.refuse(
                    np.nanargmax(times),
                    "is in a finer unit than other times since 1970 here. Use one unit.",
                )
            return times, Clock(style="epoch", seconds=least)
        return times, Clock(seconds=stated or self._unit)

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
        dates = _compact_dates(values)
        return Parsed(values, "number") if dates is None else Parsed(dates, "date")

    def _factor(self, column: Column, clock: Clock, like: Clock) -> float:
        if clock.seconds and like.seconds:
            return clock.seconds / like.seconds
        if clock.style == "number" and not like.seconds:
            return 1.0
        if self._unit:
            return 1 / self._unit
        plain = (
            f"'{column.name}' holds plain numbers"
            if like.seconds
            else f"The times that '{column.name}' must match are plain numbers"
        )
        raise UsageError(
            f"{plain}, of unknown unit. Say what they count, as in --data.time-unit h."
        )


def _epoch_unit(time: float) -> float | None:
    units = 1.0, 1e-3, 1e-6, 1e-9
    return next((u for u in units if EPOCH_SECONDS[0] <= time * u <= EPOCH_SECONDS[1]), None)


def _compact_dates(values: Floats) -> Floats | None:
    """Seconds, if every number is a date such as 20240131, perhaps with a time of day."""
    least, greatest = _extremes(values)
    for fields in range(len(CLOCK_FIELDS) + 1):
        if 1900_01_01 <= least / 100**fields <= greatest / 100**fields < 2100_00_00:
            known, seconds = np.nan_to_num(values, nan=least), np.zeros(len(values))
            for unit, most in reversed(CLOCK_FIELDS[:fields]):
                known, count = np.divmod(known, 100)
                seconds += np.where(count < most, count * unit, np.nan)
            seconds += civil_days(known // 10_000, known // 100 % 100, known % 100) * DAY
            if not (np.isnan(seconds) | (values % 1 > 0)).any():
                return np.where(np.isnan(values), np.nan, seconds)
    return None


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
