"""The interface of a file format."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa

from itsframe.errors import UsageError
from itsframe.reading.files import File
from itsframe.reading.names import counterpart, listed, plain

MOST_COLUMNS = 10_000
DATA_CELL = re.compile(r"\s*[-+−]?[.,]?\d([\d\s.,:/+\-]|[tT]\d|[eE][-+\d]|[zZ]$|[apAP][mM])*")


class Sheet(NamedTuple):
    """One file's rows. Text is left as it is, for the core to parse."""

    table: pa.Table
    first_row: int = 1
    """The number by which a user would find the table's first row in the file."""
    skipped: Sequence[int] = ()
    """The numbers of blank rows that the table lacks, in order."""


class Header(NamedTuple):
    names: list[str]
    """Empty if the file has no header, and the user gave none."""
    rows_above: int
    """The rows before the first of the data: any title, and the header."""
    recognised: bool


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

    def header(self, rows: Sequence[Sequence[str]]) -> Header:
        """Find it among the first rows of a grid, which may start with a title."""
        filled = {n: sum(map(bool, map(str.strip, row))) for n, row in enumerate(rows)}
        widths = Counter(len(rows[n]) for n in reversed(filled) if filled[n])
        if not widths:
            return Header([], len(rows), recognised=False)
        width = widths.most_common(1)[0][0]
        check_columns(max(widths))
        wordy = (n for n in filled if filled[n] > 1 and not any(map(DATA_CELL.fullmatch, rows[n])))
        keyed = [n for n in wordy if self._has_key(rows[n]) and len(rows[n]) >= width - 1]
        if keyed:
            number = max(keyed, key=lambda n: filled[n])
        else:
            fitting = [n for n in filled if filled[n] and abs(len(rows[n]) - width) <= 1]
            fullest = max(filled[n] for n in fitting)
            # One name may be blank, as that of pandas' index is.
            number = next(n for n in fitting if filled[n] >= max(fullest - 1, min(fullest, 2)))
        names = [cell.strip() for cell in rows[number]]
        names[0] = names[0].removeprefix("#").strip()
        recognised = self._has_key(names) and (bool(keyed) or not DATA_CELL.fullmatch(names[0]))
        if not recognised and (any(map(DATA_CELL.fullmatch, names)) or names[0] in self.ids):
            return Header(list(self.columns or self.unnamed), number, recognised=False)
        if len(self.columns) == len(names) and not all(counterpart(n, self.columns) for n in names):
            names = list(self.columns)
        return Header(names, number + 1, recognised)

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

    def _has_key(self, row: Sequence[str]) -> bool:
        return any(plain(cell) in self.keys for cell in row)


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
