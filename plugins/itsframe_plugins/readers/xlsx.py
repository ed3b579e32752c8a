import io
import warnings
from datetime import timedelta
from itertools import islice, zip_longest
from typing import Any, final
from xml.etree.ElementTree import ParseError
from zipfile import ZipFile

import openpyxl
import pyarrow as pa

from itsframe import File, Reader, Request, Sheet

SAMPLE_ROWS = 60


@final
class Xlsx(Reader):
    def read(self, file: File, request: Request) -> Sheet:
        with ZipFile(io.BytesIO(file.content)) as archive:
            file.spend(sum(member.file_size for member in archive.infolist()))
        try:
            with warnings.catch_warnings(action="ignore"):  # of styles and extensions
                book = openpyxl.load_workbook(
                    io.BytesIO(file.content), read_only=True, data_only=True
                )
                rows = _rows(_choose(book.worksheets, request))
        except (KeyError, ParseError) as error:
            raise ValueError(f"it is not a sound workbook: {error}") from error
        width = max(map(len, rows), default=0)
        file.spend(8 * width * len(rows))
        names, above, _, titles = request.header(_padded(rows[:SAMPLE_ROWS]))
        columns = [
            pa.array([c or None for c in cells], pa.string())
            for cells in zip_longest(*rows[above:])
        ]
        columns += [pa.nulls(len(rows) - above)] * (len(names) - len(columns))
        return Sheet(
            pa.table(columns, request.fitted(names, len(columns))), above + 1, titles=titles
        )


def _choose(sheets: list[Any], request: Request) -> Any:
    if request.sheet:
        fitting = [sheet for sheet in sheets if sheet.title.casefold() == request.sheet.casefold()]
    else:
        heads = [(sheet, _padded(_rows(sheet, SAMPLE_ROWS))) for sheet in sheets]
        fitting = [sheet for sheet, head in heads if request.header(head).recognised]
        fitting = fitting or [sheet for sheet, head in heads if any(head)] or sheets[:1]
    if len(fitting) != 1:
        titles = ", ".join(sheet.title for sheet in fitting or sheets)
        raise ValueError(f"choose one of its sheets with --data.sheet: {titles}")
    return fitting[0]


def _rows(sheet: Any, most: int | None = None) -> list[list[str]]:
    sheet.reset_dimensions()  # many programs write them wrongly
    rows = [list(map(_text, row)) for row in islice(sheet.iter_rows(), most)]
    for row in rows:
        while row and not row[-1]:
            row.pop()
    return rows


def _padded(rows: list[list[str]]) -> list[list[str]]:
    width = max(map(len, rows), default=0)
    return [row + [""] * (width - len(row)) for row in rows]


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, timedelta):
        minutes, seconds = divmod(abs(value).total_seconds(), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    if type(value) is int and set(cell.number_format) == {"0"}:
        return str(value).zfill(len(cell.number_format))  # as it is shown: 007
    return "" if value is None else str(value)
