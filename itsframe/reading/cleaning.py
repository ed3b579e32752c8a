"""`--data.missing` and `--data.range`: values that stand for none."""

from collections import Counter
from contextlib import suppress

import numpy as np
import pyarrow.compute as pc

from itsframe.data.columns import Floats, Mask
from itsframe.data_options import DataOptions, parse_range
from itsframe.reading.names import matches
from itsframe.reading.table import Column
from itsframe.reading.texts import Codes


class Cleaner:
    def __init__(self, options: DataOptions) -> None:
        rules = (rule.rpartition("=") for rule in options.missing)
        self._codes = [(pattern or "*", text) for pattern, _, text in rules]
        self._ranges = list(map(parse_range, options.range))
        self.dropped = Counter[str]()
        """By channel."""

    def texts(self, column: Column, channels: Codes) -> Column:
        """Before it is parsed, as a code may be a word."""
        for pattern, text in self._codes if column.is_text else ():
            found = pc.equal(pc.utf8_trim_whitespace(column.cells), text).fill_null(False)
            rows = self._drop(found.to_numpy(), channels, pattern)
            column = column.only(~rows)
        return column

    def numbers(self, numbers: Floats, channels: Codes) -> None:
        """In place."""
        for pattern, text in self._codes:
            with suppress(ValueError):
                found = np.isin(numbers, _as_stored(float(text)))
                numbers[self._drop(found, channels, pattern)] = np.nan
        for pattern, least, greatest in self._ranges:
            found = (numbers < min(_as_stored(least))) | (numbers > max(_as_stored(greatest)))
            numbers[self._drop(found, channels, pattern)] = np.nan

    def _drop(self, found: Mask, channels: Codes, pattern: str) -> Mask:
        rows = found & channels.rows_of([matches(name, [pattern]) for name in channels.names])
        counts = zip(channels.names, channels.tally(rows).tolist(), strict=True)
        self.dropped += Counter(dict(counts))
        return rows


def _as_stored(number: float) -> tuple[float, float]:
    """Itself, and what it is in a column of float32."""
    with np.errstate(over="ignore"):
        return number, float(np.float32(number))
