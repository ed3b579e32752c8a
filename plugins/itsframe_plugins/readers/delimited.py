import csv
import io
import re
from collections import Counter
from itertools import islice
from typing import final

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from itsframe import File, Reader, Request, Sheet
from itsframe_plugins.readers.text import decode

SEPARATORS = "\t", ";", "|", ","  # a comma comes last, as it may be a decimal mark
SAMPLE_ROWS, SAMPLE_CHARACTERS = 60, 2**22
BLANKS = re.compile(r"[ \t]+")
EDGES = re.compile(r"(?m)^[ \t]*(?:#[ \t]*)?|[ \t]+(?=\r|$)")

Grid = list[list[str]]


@final
class Delimited(Reader):
    def read(self, file: File, request: Request) -> Sheet:
        text = decode(file)
        if (separator := _separator(text, request)) is None:
            text, separator = BLANKS.sub("\t", EDGES.sub("", text)), "\t"
        rows, line_ends = _sample(text, separator)
        names, above, _ = request.header(rows)
        if not (widths := Counter(len(row) for row in rows[above:] if "".join(row).strip())):
            return Sheet(pa.table([pa.nulls(0)] * len(names), names))
        width = len(names) if len(names) in widths else widths.most_common(1)[0][0]
        names = request.fitted(names, width)
        content, lines_above = text.encode(), line_ends[above]
        del text
        table, skipped = _parse(content, separator, width, lines_above)
        return Sheet(table.rename_columns(names), lines_above + 1, skipped)


def _sample(text: str, separator: str) -> tuple[Grid, list[int]]:
    """The first rows, and the number of lines above each."""
    lines = csv.reader(io.StringIO(text[:SAMPLE_CHARACTERS], newline=""), delimiter=separator)
    rows, line_ends = [], [0]
    try:
        for row in islice(lines, SAMPLE_ROWS):
            rows.append(row)
            line_ends.append(lines.line_num)
    except csv.Error as error:
        raise ValueError(
            f"line {line_ends[-1] + 1} has an unclosed quote, or no separators"
        ) from error
    return rows, line_ends


def _separator(text: str, request: Request) -> str | None:
    """The one that reveals a header, or else splits the rows evenly. None means spaces."""
    head = "".join(islice(io.StringIO(text[:SAMPLE_CHARACTERS], newline=""), SAMPLE_ROWS))
    evenness = {}
    for separator in filter(head.__contains__, SEPARATORS):
        rows = [row for row in _sample(head, separator)[0] if "".join(row).strip()]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        evenness[separator] = max(widths.values(), default=0) / max(len(rows), 1)
        header = request.header(rows)
        if header.recognised and len(header.names) > 1:
            return separator
    least = max(0.5, 0.8 * max(evenness.values(), default=0))
    return next((separator for separator, share in evenness.items() if share >= least), None)


def _parse(content: bytes, separator: str, width: int, above: int) -> tuple[pa.Table, list[int]]:
    skipped: list[arrow_csv.InvalidRow] = []
    ragged: list[arrow_csv.InvalidRow] = []

    def on_ragged(row: arrow_csv.InvalidRow) -> str:
        is_blank = not row.text.strip(f" \t\x1a{separator}") or row.text.startswith("#")
        (skipped if is_blank else ragged).append(row)
        return "skip" if is_blank else "error"

    names, quoted = list(map(str, range(width))), b'"' in content
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(content),
            # With threads, a ragged row would have no number.
            arrow_csv.ReadOptions(
                use_threads=False, block_size=2**22, skip_rows=above, column_names=names
            ),
            arrow_csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=quoted,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        raise ValueError(
            f"row {ragged[0].number} has {ragged[0].actual_columns} cells, where the others have "
            f"{width}: {ragged[0].text[:80]!r}. Correct or delete it, and quote any text that "
            f"holds a {separator!r}"
        ) from None
    whole_row = rf"\n([^\n]*[{separator}]){{{min(width - 1, 100)}}}"
    for cells in table.columns if quoted else ():
        if (row := pc.index(pc.match_substring_regex(cells, whole_row), True).as_py()) >= 0:
            raise ValueError(f"a stray quote in row {above + row + 1} takes in the rows after it")
    return table, [row.number for row in skipped]
