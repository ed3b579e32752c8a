"""All the files' rows as one table, in which every cell knows where it came from."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from itsframe.data.columns import Mask
from itsframe.errors import UsageError
from itsframe.reading.names import folded, listed
from itsframe.reading.reader import Sheet, check_columns


class Part(NamedTuple):
    """One file's stretch of a table."""

    name: str
    path: PurePosixPath
    rows: int
    first_row: int = 1
    skipped: Sequence[int] = ()
    lines: int | None = None
    for_test: bool = False


@dataclass(frozen=True)
class Column:
    name: str
    cells: pa.ChunkedArray
    parts: Sequence[Part]

    @property
    def is_text(self) -> bool:
        return pa.types.is_string(self.cells.type) or pa.types.is_large_string(self.cells.type)

    @property
    def starts_numeric(self) -> bool:
        first = self.cells.slice(0, 1000).drop_null()
        return (
            len(first) > 0
            and re.fullmatch(r"\s*[-+]?[\d.,]+\s*", str(first[0].as_py())) is not None
        )

    def decoded(self) -> "Column":
        if not pa.types.is_dictionary(self.cells.type):
            return self
        return replace(self, cells=self.cells.cast(self.cells.type.value_type))

    def only(self, rows: Mask) -> "Column":
        """With every other cell empty."""
        return replace(self, cells=pc.if_else(pa.array(rows), self.cells, None))

    def refuse(self, row: Any, problem: str) -> UsageError:
        """`problem` goes on from the cell's value, as in "is not a number."."""
        cell = self.cells[int(row)].as_py()
        shown = "an empty cell" if cell is None else repr(str(cell)[:60])
        return UsageError(f"{place(self.parts, row)}, column '{self.name}': {shown} {problem}")


class Table:
    def __init__(self, sheets: Sequence[tuple[Part, Sheet]]) -> None:
        self.parts = [part for part, _ in sheets]
        self.rows = sum(part.rows for part in self.parts)
        self.names_in: list[list[str]] = []
        found: dict[str, dict[int, pa.ChunkedArray]] = {}
        spellings: dict[str, str] = {}
        for number, (part, sheet) in enumerate(sheets):
            self.names_in.append([])
            for name, cells in _named_columns(part, sheet.table, spellings):
                found.setdefault(name, {})[number] = cells
                self.names_in[-1].append(name)
            check_columns(len(found))
        self._columns = {name: self._stacked(pieces) for name, pieces in found.items()}

    @property
    def names(self) -> list[str]:
        return list(self._columns)

    @property
    def name(self) -> str:
        return listed((part.name for part in self.parts), 2)

    def __getitem__(self, name: str) -> Column:
        return Column(name, self._columns[name], self.parts)

    def join(self, names: list[str]) -> str:
        """Add a column of these columns' cells, as in `ann/3`, and return its name."""
        texts = [pc.utf8_trim_whitespace(self._columns[name].cast(pa.string())) for name in names]
        self._columns[",".join(names)] = pc.binary_join_element_wise(*texts, "/")
        return ",".join(names)

    def release(self, *names: str | None) -> None:
        """Free columns that have been parsed: a large table is not to be held twice."""
        for name in filter(None, names):
            self._columns.pop(name, None)
        pa.default_memory_pool().release_unused()

    def per_row(self, per_part: Sequence[int]) -> NDArray[np.int32]:
        return np.array(per_part, np.int32).repeat([part.rows for part in self.parts])

    def _stacked(self, pieces: dict[int, pa.ChunkedArray]) -> pa.ChunkedArray:
        types = {cells.type for cells in pieces.values()} - {pa.null()}
        if len(types) == 1:
            (kind,) = types
        elif types and all(pa.types.is_integer(t) or pa.types.is_floating(t) for t in types):
            kind = pa.float64() if any(map(pa.types.is_floating, types)) else pa.int64()
        else:
            kind = pa.string()
        chunks: list[pa.Array] = []
        for number, part in enumerate(self.parts):
            cells = pieces.get(number)
            chunks += [pa.nulls(part.rows, kind)] if cells is None else cells.cast(kind).chunks
        stacked = pa.chunked_array(chunks, kind)
        # Thousands of small files would make every later step pay for each of them.
        return pa.table([stacked], [""]).combine_chunks()[0] if len(chunks) > 1000 else stacked


def _named_columns(
    part: Part, table: pa.Table, spellings: dict[str, str]
) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """Each name is spelled as in the first file that had it."""
    names = [name.strip() or f"Unnamed: {n}" for n, name in enumerate(table.column_names)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise UsageError(f"{part.name} has two columns named '{repeated[0]}'. Rename one.")
    keys = Counter(map(folded, names))
    for name, given, cells in zip(names, table.column_names, table.columns, strict=True):
        if given.strip() or cells.null_count < len(cells):
            key = folded(name)
            yield (spellings.setdefault(key, name) if keys[key] == 1 else name), _plain_text(cells)


def _plain_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Polars gives its text as views, which many of Arrow's functions do not take."""
    kind = cells.type
    if pa.types.is_dictionary(kind) and pa.types.is_string_view(kind.value_type):
        return cells.cast(pa.dictionary(pa.int32(), pa.large_string()))
    return cells.cast(pa.large_string()) if pa.types.is_string_view(kind) else cells


def place(parts: Sequence[Part], row: Any) -> str:
    for part in parts:
        if row < part.rows:
            number = part.first_row + int(row) % (part.lines or part.rows)
            for skipped in part.skipped:
                number += skipped <= number
            return f"{part.name}, row {number}"
        row -= part.rows
    raise IndexError(row)
