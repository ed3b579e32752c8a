"""The interface of a file format."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import pyarrow as pa

from itsframe.errors import UsageError
from itsframe.lengths import SECONDS
from itsframe.reading.files import File
from itsframe.reading.names import bare, counterpart, listed, plain

MOST_COLUMNS = 10_000
DATA_CELL = re.compile(r"\s*[-+−]?[.,]?\d([\d\s.,:/+\-]|[tT]\d|[eE][-+\d]|[zZ]$|[apAP][mM])*")
UNITS = {*SECONDS, "utc", "hhmm", "hhmmss", "date", "ts"}

Grid = Sequence[Sequence[str]]


class Sheet(NamedTuple):
    """One file's rows. Text is left as it is, for the core to parse."""

    table: pa.Table
    first_row: int = 1
    """The number by which a user would find the table's first row in the file."""
    skipped: Sequence[int] = ()
    """The numbers of blank rows that the table lacks, in order."""
    titles: Sequence[str] = ()
    """The text above the table that was passed over, to be reported."""
    lines: int | None = None
    """If the table stacks the file's columns one below another, the file's own number of rows."""


class Header(NamedTuple):
    names: list[str]
    """Empty if the file has no header, and the user gave none."""
    rows_above: int
    """The rows before the first of the data: any title, and the header."""
    recognised: bool
    titles: Sequence[str] = ()
    """The text of the other rows above the data."""


@dataclass(frozen=True)
class Request:
    """What is looked for in a file."""

    keys: Collection[str]
    """Names, as `plain` spells them, that mark a row as the header."""
    columns: Sequence[str] = ()
    sheet: str | None = None
    ids: Collection[str] = ()
    """A row that starts with one of these is data."""
    unnamed: Sequence[str] = ()
    """The names of the columns, if there is no header and `columns` is empty."""

    def header(self, rows: Grid) -> Header:
        """Find it among the first rows of a grid, which may start with a title."""
        filled = {n: sum(map(bool, map(str.strip, row))) for n, row in enumerate(rows)}
        widths = Counter(len(rows[n]) for n in reversed(filled) if filled[n])
        if not widths:
            return Header([], len(rows), recognised=False)
        check_columns(max(widths))
        number, is_header = self._first_row(rows, filled, widths.most_common(1)[0][0])
        titles = [" ".join(row).strip() for n, row in enumerate(rows[:number]) if filled[n]]
        if not is_header:
            return Header(list(self.columns or self.unnamed), number, False, titles)
        names = [cell.strip() for cell in rows[number]]
        names[0] = names[0].removeprefix("#").strip()
        recognised, above = self._keys_in(names) > 0, number + 1
        if above < len(rows) and self._holds_units(names, rows[above]):
            titles, above = [*titles, " ".join(rows[above]).strip()], above + 1
        if len(self.columns) == len(names) and not all(counterpart(n, self.columns) for n in names):
            names = list(self.columns)
        return Header(names, above, recognised, titles)

    def fitted(self, names: list[str], width: int) -> list[str]:
        """The header's names for rows of this width. Either may end in a needless separator."""
        if not names:
            raise ValueError("it has no header. Name its columns, as in --data.columns time,value")
        given = names in (list(self.columns), list(self.unnamed))
        if any(names[width:]) or width > len(names) + (not given):
            raise ValueError(
                f"its rows have {width} cells, for the {len(names)} columns {listed(names)}"
            )
        return [*names, *[""] * width][:width]

    def _first_row(self, rows: Grid, filled: dict[int, int], width: int) -> tuple[int, bool]:
        """The header's number; or, if there is none, that of the first row of data."""
        fitting = [n for n in filled if filled[n] and abs(len(rows[n]) - width) <= 1]
        known = next((n for n in fitting if self._is_id(rows[n][0])), len(rows))
        numeric = [n for n in fitting if any(map(DATA_CELL.fullmatch, rows[n]))]

        def is_named(n: int) -> bool:
            # One usual name is not enough under a row as full: `case` may be a class.
            keys = self._keys_in(rows[n])
            return keys > 1 or (keys == 1 and filled.get(n - 1, 0) < filled[n] > 1)

        wide_enough = (n for n in filled if n < known and len(rows[n]) >= width - 1)
        if named := [n for n in wide_enough if n not in numeric and is_named(n)]:
            return max(named, key=lambda n: filled[n]), True
        fullest = max(filled[n] for n in fitting)
        # One name may be blank, as that of pandas' index is.
        number = next(n for n in fitting if filled[n] >= max(fullest - 1, min(fullest, 2)))
        # Channels may have numbers for names, such as wavelengths.
        numbered = self._keys_in(rows[number]) and not DATA_CELL.fullmatch(rows[number][0])
        if number < known and (number not in numeric or numbered):
            return number, True
        return min(number, known, *(n for n in numeric if len(rows[n]) == width)), False

    def _is_id(self, cell: str) -> bool:
        return cell.strip() in self.ids or PurePosixPath(cell.strip()).stem in self.ids

    def _holds_units(self, names: list[str], row: Sequence[str]) -> bool:
        """Such as `s` under `time`."""
        under_keys = [cell for name, cell in zip(names, row, strict=False) if self._keys_in([name])]
        is_unit = any(re.sub(r"[\W_]", "", cell.lower()) in UNITS for cell in under_keys)
        return is_unit and not self.ids and not any(map(DATA_CELL.fullmatch, row))

    def _keys_in(self, row: Sequence[str]) -> int:
        return sum(bare(cell) in self.keys or plain(cell) in self.keys for cell in row)


def check_columns(count: int) -> None:
    if count > MOST_COLUMNS:
        raise UsageError(f"A table has {count:,} columns, and the limit is {MOST_COLUMNS:,}.")


class Reader(ABC):
    plugin_kind = "reader"

    def __init__(self, options: Any) -> None:
        self.options = options

    def accepts(self, file: File, request: Request) -> bool:
        """Of the readers for a file's suffix, the last registered that accepts it reads it."""
        return True

    @abstractmethod
    def read(self, file: File, request: Request) -> Sheet:
        """Raise `ValueError` for a file that is not of this format."""
