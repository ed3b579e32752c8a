"""Columns of numbers, with either decimal mark."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from itsframe.data.columns import Floats, Mask
from itsframe.errors import UsageError
from itsframe.reading.table import Column

NO_VALUE = pa.array(
    r" na n/a n.a. #n/a #na nan -nan nat null none nil <na> missing \n ? . - -- – —".split(" ")
)
ADVICE = "Correct it, or name it in --data.missing if it stands for no value."
TRUTH = {"true": "1", "yes": "1", "false": "0", "no": "0"}
MARKS = {"point": (".", ","), "comma": (",", ".")}  # each with the one that then groups thousands
SPACES = " '’\u00a0\u202f"
GRAMMARS = {
    name: rf"^\s*[-+−]?((\d+|[1-9]\d{{0,2}}([{group}{SPACES}]\d{{3}})+)(\{mark}\d*)?|\{mark}\d+)"
    r"([eE][-+]?\d+)?\s*$"
    for name, (mark, group) in MARKS.items()
}


class Numbers(NamedTuple):
    values: Floats
    words: Mask | None = None
    """The cells that hold text and no number, if any do. Their values are NaN."""


class NumberParser:
    """1,234 can be read two ways. Its column's other cells decide, or else the other columns'."""

    def __init__(self, columns: Iterable[Column], chosen: str | None, usual: str | None) -> None:
        self._chosen, self._own = chosen, dict[str, str]()
        texts = [column for column in columns if column.is_text]
        self._names = {column.name for column in texts}
        self.mark: str | None = chosen or "point"
        commas = not chosen and any(_has_comma(column.cells) for column in texts)
        # Among files with decimal commas, one with no comma at all has decimal points.
        self._commaless = _rows_of_commaless_files(texts) if commas else None
        if commas or (not chosen and usual == "comma"):
            self._own = {c.name: mark for c in texts if (mark := _evident_mark(self._decisive(c)))}
            marks = set(self._own.values()) or ({usual} if commas and usual else set())
            self.mark = marks.pop() if len(marks) == 1 else None

    def _decisive(self, column: Column) -> pa.ChunkedArray:
        """The cells of the files that have commas."""
        return (
            column.cells
            if self._commaless is None
            else column.cells.filter(pc.invert(self._commaless))
        )

    def parse(self, column: Column) -> Numbers:
        column = column.decoded()
        if column.is_text:
            numbers = self._from_text(column)
        elif pa.types.is_temporal(column.cells.type) or pa.types.is_nested(column.cells.type):
            numbers = Numbers(
                np.full(len(column.cells), np.nan), column.cells.is_valid().to_numpy()
            )
        else:
            numbers = Numbers(floats(column.cells))
        if (infinite := np.isinf(numbers.values)).any():
            raise column.refuse(infinite.argmax(), f"is not finite. {ADVICE}")
        return numbers

    def strictly(self, column: Column) -> Floats:
        values, words = self.parse(column)
        if words is not None:
            raise not_a_number(column, words.argmax())
        return values

    def _from_text(self, column: Column) -> Numbers:
        mark = self._own.get(column.name, self.mark)
        if mark == "point":
            with suppress(pa.ArrowInvalid):
                return Numbers(floats(column.cells))
        cells = pc.utf8_lower(pc.utf8_trim_whitespace(column.cells))
        cells = pc.if_else(pc.is_in(cells, NO_VALUE), None, cells)
        if mark == "point":
            with suppress(pa.ArrowInvalid):
                return Numbers(floats(cells))
        truth = pa.array(TRUTH.values(), cells.type).take(
            pc.index_in(cells, pa.array(TRUTH.keys()))
        )
        cells = pc.coalesce(truth, cells)
        if mark == "comma" and self._commaless is not None and column.name in self._names:
            cells = pc.if_else(self._commaless, pc.replace_substring(cells, ".", ","), cells)
        if mark is None:
            doubtful = pc.and_(_fits(cells, "comma"), pc.match_substring_regex(cells, "[.,]"))
            if (row := pc.index(doubtful, True).as_py()) >= 0:
                raise column.refuse(
                    row,
                    "may have a decimal mark or group thousands. Add --data.decimal comma or "
                    "point.",
                )
        decimal, group = MARKS[mark or "point"]
        valid = _fits(cells, mark or "point")
        digits = pc.replace_substring_regex(
            pc.if_else(valid, cells, None), f"[{group}{SPACES}]", ""
        )
        digits = pc.replace_substring(pc.replace_substring(digits, decimal, "."), "−", "-")
        words = pc.invert(valid).fill_null(False).to_numpy()
        return Numbers(floats(digits), words if words.any() else None)


def floats(cells: pa.ChunkedArray) -> Floats:
    values, filled = np.empty(len(cells)), 0
    for chunk in cells.chunks:
        part = chunk.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        values[filled : (filled := filled + len(chunk))] = part
    return values


def not_a_number(column: Column, row: object, name: str | None = None) -> UsageError:
    categories = f"Otherwise, name '{name or column.name}' in --data.categorical or --data.ignore."
    return column.refuse(row, f"is not a number. {ADVICE} {categories}")


def _has_comma(cells: pa.ChunkedArray) -> bool:
    return bool(pc.any(pc.match_substring(cells, ",")).as_py())


def _rows_of_commaless_files(columns: list[Column]) -> pa.Array | None:
    lengths = [part.rows for part in columns[0].parts]
    stretches = zip(np.cumsum([0, *lengths]).tolist(), lengths, strict=False)
    lacking = [
        not any(_has_comma(c.cells.slice(*stretch)) for c in columns) for stretch in stretches
    ]
    return pa.array(np.repeat(lacking, lengths)) if any(lacking) else None


def _fits(cells: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    return pc.match_substring_regex(cells, GRAMMARS[mark])


def _evident_mark(cells: pa.ChunkedArray) -> str | None:
    """The commoner mark in the first stretch that has cells which can be read only one way."""
    for start in range(0, len(cells), 2**16):
        stretch = cells.slice(start, 2**16)
        votes = Counter({mark: pc.sum(_fits(stretch, mark)).as_py() or 0 for mark in MARKS})
        (mark, most), (_, fewest) = votes.most_common()
        if most > fewest:
            return mark
    return None
