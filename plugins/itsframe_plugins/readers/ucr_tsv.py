import re
from dataclasses import replace
from typing import final

import numpy as np
import pyarrow as pa

from itsframe import File, Reader, Request, Sheet
from itsframe_plugins.readers.delimited import Delimited, headerless_rows

ARCHIVE_NAME = re.compile(r".*_(train|test)", re.IGNORECASE)
FEWEST_VALUES = 16  # in a line of a file that is not named as the archive's are


@final
class UcrTsv(Reader):
    def accepts(self, file: File, request: Request) -> bool:
        if request.columns or request.unnamed or not (rows := headerless_rows(file, request)):
            return False
        if ARCHIVE_NAME.fullmatch(file.path.stem):
            return True
        # Labels repeat, where the times of one wide series would not.
        return len(rows[0]) > FEWEST_VALUES and len({row[0] for row in rows}) <= len(rows) / 2

    def read(self, file: File, request: Request) -> Sheet:
        """As a wide table with one channel, and a row for each cell after a line's label."""
        if (steps := len(next(iter(headerless_rows(file, request)), ())) - 1) < 1:
            raise ValueError("its lines must each be a label and then values, with no header")
        numbered = replace(request, columns=list(map(str, range(steps + 1))))
        lines = Delimited(self.options).read(file, numbered)
        label, *values = lines.table.filter(lines.table[0].is_valid()).columns
        if len(label) < len(lines.table) - min(column.null_count for column in lines.table.columns):
            raise ValueError("a line has no label")
        line, step = np.tile(np.arange(len(label), dtype=np.int32), steps), np.arange(steps)
        ids = [f"{file.path.stem}-{number}" for number in range(len(label))]
        columns = {
            "id": pa.DictionaryArray.from_arrays(line, ids),
            "time": step.repeat(len(label)),
            "dim_0": pa.chunked_array([chunk for cells in values for chunk in cells.chunks]),
            "label": label.dictionary_encode().take(line),
        }
        return Sheet(pa.table(columns), lines.first_row, titles=lines.titles, lines=len(label))
