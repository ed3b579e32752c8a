"""Dates and clock times as people write them. Each distinct text is parsed once, in bulk."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from itsframe.data.columns import Floats, Mask
from itsframe.reading.numbers import NO_VALUE
from itsframe.reading.table import Column

MONTHS = pa.array("jan feb mar apr may jun jul aug sep oct nov dec".split())
ORDERS = "dmy", "mdy", "ymd"
DAY = 86400.0
CLOCK = (
    r"(?P<hour>\d+):(?P<minute>[0-5]\d)(?::(?P<second>(?:[0-5]\d|60)(?:[.,]\d+)?))?"
    r"\s*(?:(?P<half>[ap])\.?m\.?)?"
)
DURATION = rf"^(?P<minus>-)?(?:(?P<days>\d+) days?,? (?P<plus>\+)?)?{CLOCK}$"
DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
    r"(?P<first>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/. ]+(?P<middle>\d{1,2}|[a-z]{3,9})"
    r"(?:st|nd|rd|th)?[-/., ]+(?P<last>\d{1,4})"
    rf"(?:(?:t|_|,? +){CLOCK})?"
    r"\s*(?P<utc>z|utc|gmt)?(?:(?P<sign>[-+])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?$"
)
RESPELLINGS = {
    r"^(\d{4})(\d\d)(\d\d)[t_ ](\d\d):?(\d\d):?(\d\d)": r"\1-\2-\3t\4:\5:\6",
    r"^(\d{4}-\d\d)$": r"\1-01",
    r"^(\d\d:\d\d[.,]\d+)$": r"0:\1",  # with a fraction, it is minutes and seconds
}
NOT_A_TIME = "is not a number, a date or a duration such as 36:15."


class Parsed(NamedTuple):
    seconds: Floats
    style: str
    order: str | None = None


class Distinct:
    """A column's distinct texts, taken apart by a regular expression."""

    def __init__(self, column: Column) -> None:
        encoded = pc.dictionary_encode(column.cells).unify_dictionaries()
        self._column = column
        self._codes = np.concatenate([c.indices.fill_null(-1).to_numpy() for c in encoded.chunks])
        texts = pc.utf8_lower(pc.utf8_trim_whitespace(encoded.chunk(0).dictionary))
        for pattern, spelling in RESPELLINGS.items():
            texts = pc.replace_substring_regex(texts, pattern, spelling)
        self.texts = texts
        self.given = ~pc.is_in(texts, NO_VALUE).to_numpy(zero_copy_only=False)

    def match(self, pattern: str) -> Mask:
        self._parts = pc.extract_regex(self.texts, pattern)
        return self._parts.is_valid().to_numpy(zero_copy_only=False)

    def text(self, group: str) -> pa.Array:
        return pc.struct_field(self._parts, group).fill_null("")

    def holds(self, group: str, pattern: str = ".") -> Mask:
        return pc.match_substring_regex(self.text(group), pattern).to_numpy(zero_copy_only=False)

    def number(self, group: str) -> Floats:
        """A month's name is its number, and nothing is 0."""
        text = pc.replace_substring(self.text(group), ",", ".")
        month = pc.index_in(pc.utf8_slice_codeunits(text, 0, 3), MONTHS).fill_null(-1).to_numpy()
        digits = pc.if_else(pc.match_substring_regex(text, r"^\d"), text, "0")
        return digits.cast(pa.float64()).to_numpy() + month + 1

    def require(self, sound: Mask, problem: str) -> None:
        if (bad := self.given & ~sound).any():
            raise self._column.refuse(np.r_[bad, False][self._codes].argmax(), problem)

    def per_row(self, seconds: Floats) -> Floats:
        return np.r_[np.where(self.given, seconds, np.nan), np.nan][self._codes]


def parse_dates(column: Column, chosen: str | None, usual: str | None) -> Parsed:
    """Seconds since 1970, or else durations. A date with no zone is taken as it stands."""
    cells = Distinct(column)
    if (durations := cells.match(DURATION))[cells.given.argmax()]:
        cells.require(durations, "is not a duration such as 36:15, as the column's first time is.")
        days, clock, minus = cells.number("days") * DAY, _clock(cells), cells.holds("minus")
        # As Python writes them, negative durations count a positive clock on from whole days.
        negative = np.where(days > 0, clock - days, -clock)
        return Parsed(cells.per_row(np.where(minus, negative, days + clock)), "duration")

    cells.require(cells.match(DATE), NOT_A_TIME)
    zoned = cells.holds("utc") | cells.holds("sign")
    mixed = "is of uncertain time, as only some of the column's dates have a zone. Give all one."
    cells.require(zoned == zoned[cells.given.argmax()], mixed)
    offset = cells.number("zone_hours") * 3600 + cells.number("zone_minutes") * 60
    clock = _clock(cells)
    cells.require(clock <= DAY, "is not a real time of day.")
    days, order = _days(cells, chosen, usual)
    seconds = days * DAY + clock - np.where(cells.holds("sign", "-"), -offset, offset)
    return Parsed(cells.per_row(seconds), "zoned" if zoned.any() else "date", order)


def civil_days(year: NDArray[Any], month: NDArray[Any], day: NDArray[Any]) -> Floats:
    """Days since 1970, or NaN if there is no such date."""
    months = ((year - 1970) * 12 + month - 1).astype(np.int64)
    starts = np.stack([months, months + 1]).astype("datetime64[M]")
    first, following = starts.astype("datetime64[D]").astype(np.int64)
    real = (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
    return np.where(real, first + day - 1, np.nan)


def _clock(cells: Distinct) -> Floats:
    hour = cells.number("hour")
    hour = np.where(cells.holds("half"), hour % 12 + 12 * cells.holds("half", "p"), hour)
    return hour * 3600 + cells.number("minute") * 60 + cells.number("second")


def _days(cells: Distinct, chosen: str | None, usual: str | None) -> tuple[Floats, str | None]:
    """The one reading under which every date is real, and its order if that was in doubt."""
    first, middle, last = map(cells.number, ("first", "middle", "last"))
    year_first, year_last = cells.holds("first", r"^\d{3}"), cells.holds("last", r"^\d{3}")
    month_first, month_middle = cells.holds("first", "[a-z]"), cells.holds("middle", "[a-z]")

    def reading(order: str) -> Floats:
        ymd = year_first | (
            (order == "ymd") & ~year_last & ~month_first & (chosen == order or ~month_middle)
        )
        mdy = ~ymd & (month_first | ((order == "mdy") & ~month_middle))
        year, day = np.where(ymd, first, last), np.select([ymd, mdy], [last, middle], first)
        year = year + np.select([year < 69, year < 100], [2000, 1900])
        return civil_days(year, np.where(mdy, first, middle), day)

    in_doubt = cells.given & ~(year_first | month_first | month_middle)
    orders = ORDERS[:2] if year_last[in_doubt].any() else ORDERS
    readings = {order: reading(order) for order in ([chosen] if chosen else orders)}
    unreal = {order: np.isnan(days[cells.given]).sum() for order, days in readings.items()}
    best = min(unreal, key=lambda order: (unreal[order], order != usual))
    in_order = f" in the order {best}, which suits the most of the column" if in_doubt.any() else ""
    cells.require(~np.isnan(readings[best]), f"is not a real date{in_order}.")
    for other, days in readings.items():
        if not unreal[other] and best != usual:
            cells.require(
                days == readings[best],
                f"is ambiguous: its day and month may be in either order. Add --data.dates {best} "
                f"or --data.dates {other}.",
            )
    return readings[best], best if in_doubt.any() else None
