"""A column of measurements, as numbers, categories or bare events."""

from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from itsframe.data.columns import Floats, Mask
from itsframe.reading.cleaning import Cleaner
from itsframe.reading.layout import Context
from itsframe.reading.names import listed, matches
from itsframe.reading.numbers import NumberParser, not_a_number
from itsframe.reading.table import Column
from itsframe.reading.texts import NO_LABEL, Codes, read_codes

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
    cleaner: Cleaner
    categorical: set[str] = field(default_factory=set)
    events: set[str] = field(default_factory=set)

    def holds_dates(self, column: Column, name: str) -> bool:
        if self.context.trained or self._is_named_categorical(name):
            return False
        if not (column := column.decoded()).is_text:
            return bool(pa.types.is_temporal(column.cells.type))
        first = column.cells.slice(0, 1000).drop_null()
        return bool(pc.all(pc.match_substring_regex(first, DATE)).as_py())

    def parse(self, column: Column, channels: Codes, most_words: float = MOST_WORDS) -> Values:
        """Text in the rows of no channel is not looked at."""
        column = self.cleaner.texts(column.decoded(), channels)
        numbers, words = self.numbers.parse(column)
        is_categorical = np.array(list(map(self._is_named_categorical, channels.names)), bool)
        if words is not None and column.is_text and not self.context.trained:
            is_categorical |= _hold_only_words(column, channels, words, most_words)
        if words is not None and (stray := words & channels.rows_of(~is_categorical)).any():
            row = stray.argmax()
            raise not_a_number(column, row, channels.names[channels.codes[row]])
        categories = None
        if is_categorical.any():
            self.categorical.update(compress(channels.names, is_categorical))
            rows = channels.rows_of(is_categorical)
            categories, numbers[rows] = read_codes(column.only(rows), NO_LABEL), np.nan
        self.cleaner.numbers(numbers, channels)
        return Values(numbers, categories)

    def mark_events(self, values: Values, channels: Codes) -> None:
        """In a long table, a row of a channel that never has a value is an event, of value 1."""
        if not (blank := np.isnan(values.numbers)).any():
            return
        are_events = list(map(self._is_event, channels.names, channels.tally(~blank).tolist()))
        self.events.update(compress(channels.names, are_events))
        values.numbers[blank & channels.rows_of(are_events)] = 1

    def report(self) -> None:
        if dropped := [f"{n:,} of {name}" for name, n in self.cleaner.dropped.most_common()]:
            self.context.notes.append(f"Took as missing, by code or range: {listed(dropped)}.")
        for kind, names in ("categories", self.categorical), ("events with no value", self.events):
            if names:
                self.context.notes.append(f"Took as {kind}: {listed(sorted(names))}.")

    def _is_event(self, name: str, values: int) -> bool:
        if name in self.categorical:
            return False
        if matches(name, self.context.options.events):
            return True
        trained = self.context.trained
        return name in trained.event_set if trained else not values + self.cleaner.dropped[name]

    def _is_named_categorical(self, name: str) -> bool:
        if trained := self.context.trained:
            return name in trained.categorical
        return matches(name, self.context.options.categorical)


def _hold_only_words(column: Column, channels: Codes, words: Mask, most: float) -> Mask:
    """For each channel: whether it has words, few of them, and nothing like "12 mg"."""
    numeric = pc.match_substring_regex(column.cells, MEASUREMENT).fill_null(False).to_numpy()
    pairs, _ = channels.paired(read_codes(column.only(words)))
    distinct = np.bincount([channel for channel, _ in pairs], minlength=len(channels.names))
    return (distinct > 0) & (distinct <= most) & (channels.tally(numeric) == 0)
