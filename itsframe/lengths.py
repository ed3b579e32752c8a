"""Lengths of time as users write them: 90, 30min, 2 days or 200rows."""

import re
from typing import TYPE_CHECKING, Annotated, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field

from itsframe.errors import UsageError

UNIT_NAMES = {
    1e-9: "ns nanosecond",
    1e-6: "us microsecond",
    1e-3: "ms millisecond",
    1.0: "s sec second",
    60.0: "min minute",
    3600.0: "h hr hour",
    86400.0: "d day",
    7 * 86400.0: "w week",
    365.25 * 86400.0: "y year",
}
SECONDS = {
    name + plural: seconds
    for seconds, names in UNIT_NAMES.items()
    for name in names.split()
    for plural in (("", "s") if name not in ("s", "ns", "us", "ms") else ("",))
}
ROWS, OWN_UNITS = ("row", "rows"), ("", "unit", "units")
LENGTH = re.compile(r"\s*(\d+\.?\d*(?:e[+-]?\d+)?|\.\d+)\s*([a-z]*)\s*")


class Length(NamedTuple):
    amount: float
    unit: str

    @classmethod
    def parse(cls, text: str) -> "Length":
        match = LENGTH.fullmatch(text.lower())
        if not match or match[2] not in (*SECONDS, *ROWS, *OWN_UNITS):
            raise ValueError("write a number and a unit, as in 90s, 30min, 6h, 2d or 200rows")
        length = cls(float(match[1]), match[2])
        if not 0 < length.amount < 1e18 or (length.in_rows and length.amount % 1):
            raise ValueError("it must be more than 0, and rows must be whole")
        return length

    @property
    def in_rows(self) -> bool:
        return self.unit in ROWS

    def in_units(self, unit_seconds: float | None) -> float:
        """In the data's own unit of time, which has so many seconds."""
        if self.unit not in SECONDS:
            return self.amount
        if unit_seconds is None:
            raise UsageError(
                f"The data's times are plain numbers, so {self.amount:g}{self.unit} has no "
                f"meaning. "
                "Say what they count, as in --data.time-unit h, or write the length in 'units'."
            )
        return self.amount * SECONDS[self.unit] / unit_seconds


def _checked(text: str) -> str:
    Length.parse(text)
    return text


class RealWidth(str):
    """A `Width` that is still in real time. Components only ever see it as a fraction."""


def _width(value: float | str) -> float | RealWidth:
    try:
        fraction = float(value)
    except ValueError:
        if Length.parse(str(value)).in_rows:
            raise ValueError("a width is a fraction of the span or a time, but not rows") from None
        return RealWidth(value)
    if not LEAST_WIDTH <= fraction <= 1:
        raise ValueError(f"give a fraction from {LEAST_WIDTH} to 1, or a time such as 30min")
    return fraction


LEAST_WIDTH = 1e-4
LengthText = Annotated[str, BeforeValidator(str), AfterValidator(_checked)]
if TYPE_CHECKING:
    Width = float
else:
    Width = Annotated[
        float | str,
        AfterValidator(_width),
        Field(description="The finest window: a fraction of the span, or a time such as 30min."),
    ]
