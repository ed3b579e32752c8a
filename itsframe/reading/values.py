"""A column of measurements, as numbers, categories or bare events."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from itsframe.data.columns import Floats
from itsframe.data_options import parse_range
from itsframe.reading.layout import Context
from itsframe.reading.names import listed, matches
from itsframe.reading.numbers import NumberParser, not_a_number
from itsframe.reading.table import Column
from itsframe.reading.texts import NO_LABEL, NOTHING, Codes, look_up, read_codes

MOST_WORDS = 50  # distinct texts in a channel that is taken for categories unasked
MEASUREMENT = r"^\s*[<>≤≥~=$€£+-]*\s*[.,]?\d"  # such as "<5" or "12 mg"
DATE = r"\d[-/.]\d\d?[-/.]\d|\d:\d\d"


class Values(NamedTuple):
    numbers: Floats
    """NaN where a row has none."""
    categories: Codes | None = None
    """For the rows of categorical channels."""


@dataclass
class ValueParser:
    """Decides what kind each channel is, once in training; a saved model keeps the decision."""

    context: Context
    numbers: NumberParser
    categorical: set[str] = field(default_factory=set)
    events: set[str] = field(default_factory=set)
    _dropped: Counter[str] = field(default_factory=Counter)

    def holds_dates(self, column: Column, name: str) -> bool:
        if self.context.trained or self._is_named_categorical(name):
            return False
        if not (column := column.decoded()).is_text:
            return bool(pa.types.is_temporal(column.cells.type))
        first = column.cells.slice(0, 1000).drop_null()
        return bool(pc.all(pc.match_substring_regex(first, DATE)).as_py())

    def parse(self, column: Column, channels: Codes, *, unlimited: bool = False) -> Values:
        """Rows of no channel are not looked at."""
        column = self._without_missing_texts(column.decoded(), channels)
        numbers, words = self.numbers.parse(column)
        named = [self._is_named_categorical(name) for name in channels.names]
        if words is not None and not self.context.trained:
            named = self._infer(column, channels, numbers, words, named, unlimited)
        categories = None
        if any(named):
            self.categorical |= {
                name for name, is_it in zip(channels.names, named, strict=True) if is_it
            }
            chosen = look_up(named, channels.codes, False)
            masked = replace(column, cells=pc.if_else(pa.array(chosen), column.cells, None))
            categories, numbers[chosen] = read_codes(masked, NO_LABEL), np.nan
        if (
            words is not None
            and (stray := words & look_up([not n for n in named], channels.codes, False)).any()
        ):
            raise not_a_number(column, row := stray.argmax(), channels.names[channels.codes[row]])
        return Values(numbers, categories)

    def mark_events(self, values: Values, channels: Codes) -> None:
        """In a long table, a row of a channel that never has a value is an event, of value 1."""
        options, trained = self.context.options, self.context.trained
        if not (blank := np.isnan(values.numbers)).any():
            return
        valued = _tally(channels, ~blank)
        events = [
            name not in self.categorical
            and (
                matches(name, options.events) or (name in trained.events if trained else not count)
            )
            for name, count in zip(channels.names, valued, strict=True)
        ]
        self.events |= {name for name, is_it in zip(channels.names, events, strict=True) if is_it}
        values.numbers[blank & look_up(events, channels.codes, False)] = 1

    def drop_invalid(self, numbers: Floats, channels: Codes) -> None:
        """Apply the missing-value codes and the valid ranges."""
        for pattern, text in self._missing_codes():
            with suppress(ValueError):
                self._drop(numbers, channels, pattern, np.isin(numbers, _as_stored(float(text))))
        for pattern, least, greatest in map(parse_range, self.context.options.range):
            outside = (numbers < min(_as_stored(least))) | (numbers > max(_as_stored(greatest)))
            self._drop(numbers, channels, pattern, outside)

    def report(self) -> None:
        if dropped := [f"{count:,} of {name}" for name, count in self._dropped.most_common()]:
            self.context.notes.append(f"Took as missing, by code or range: {listed(dropped)}.")
        for kind, names in ("categories", self.categorical), ("events with no value", self.events):
            if names:
                self.context.notes.append(f"Took as {kind}: {listed(sorted(names))}.")

    def _drop(self, numbers: Floats, channels: Codes, pattern: str, bad: NDArray[np.bool_]) -> None:
        bad &= look_up([matches(name, [pattern]) for name in channels.names], channels.codes, False)
        numbers[bad] = np.nan
        self._dropped += Counter(
            dict(zip(channels.names, _tally(channels, bad).tolist(), strict=True))
        )

    def _missing_codes(self) -> list[tuple[str, str]]:
        rules = (rule.rpartition("=") for rule in self.context.options.missing)
        return [(pattern or "*", text) for pattern, _, text in rules]

    def _without_missing_texts(self, column: Column, channels: Codes) -> Column:
        for pattern, text in self._missing_codes() if column.is_text else ():
            applies = look_up(
                [matches(n, [pattern]) for n in channels.names], channels.codes, False
            )
            found = pc.equal(pc.utf8_trim_whitespace(column.cells), text).fill_null(False)
            bad = found.to_numpy() & applies
            self._dropped += Counter(
                dict(zip(channels.names, _tally(channels, bad).tolist(), strict=True))
            )
            column = replace(column, cells=pc.if_else(pa.array(bad), None, column.cells))
        return column

    def _is_named_categorical(self, name: str) -> bool:
        if trained := self.context.trained:
            return name in trained.categorical
        return matches(name, self.context.options.categorical)

    def _infer(
        self,
        column: Column,
        channels: Codes,
        numbers: Floats,
        words: NDArray[np.bool_],
        named: list[bool],
        unlimited: bool,
    ) -> list[bool]:
        """A channel holds categories if it has only words, few of them, and none like "12 mg"."""
        if not column.is_text:
            return named
        numeric = pc.match_substring_regex(column.cells, MEASUREMENT).fill_null(False).to_numpy()
        texts = read_codes(replace(column, cells=pc.if_else(pa.array(words), column.cells, None)))
        rows = np.flatnonzero((texts.codes != NOTHING) & (channels.codes != NOTHING))
        pairs = np.unique(
            channels.codes[rows].astype(np.int64) * len(texts.names) + texts.codes[rows]
        )
        distinct = np.bincount(pairs // len(texts.names), minlength=len(channels.names))
        few = (distinct > 0) & ((distinct <= MOST_WORDS) | unlimited)
        return (np.array(named) | (few & (_tally(channels, numeric) == 0))).tolist()


def _as_stored(number: float) -> tuple[float, float]:
    """Itself, and what it is in a column of float32."""
    with np.errstate(over="ignore"):
        return number, float(np.float32(number))


def _tally(channels: Codes, rows: NDArray[np.bool_]) -> NDArray[Any]:
    return np.bincount(channels.codes[rows] + 1, minlength=len(channels.names) + 1)[1:]
