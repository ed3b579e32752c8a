"""What the numbers in a series' times mean."""

import math
from datetime import datetime, timedelta
from typing import Literal

from pydantic import BaseModel


class Clock(BaseModel, frozen=True):
    style: Literal["number", "epoch", "date", "zoned", "duration"] = "number"
    """How the times were written."""
    seconds: float | None = None
    """In one unit of the series' times, if that is known."""
    factor: float = 1.0
    """The series' units in one of the file's. It is 1 unless a model needs other units."""

    def show(self, time: float, span: float = 0.0) -> str:
        """As the file would have it; and if `span` is given, only to a ten-thousandth of that."""
        time /= self.factor
        if span:
            time = round(time, max(4 - math.ceil(math.log10(span / self.factor)), 0))
        if self.style in ("number", "epoch"):
            return f"{time:.15g}"
        if self.style == "duration":
            minutes, seconds = divmod(round(abs(time), 3), 60)
            clock = f"{'-' * (time < 0)}{minutes // 60:02.0f}:{minutes % 60:02.0f}"
            return f"{clock}:{seconds:06.3f}".removesuffix(".000") if seconds else clock
        moment = datetime(1970, 1, 1) + timedelta(seconds=round(time, 6))
        return moment.isoformat(" ") + "Z" * (self.style == "zoned")
