import csv
import io
import re
from collections import Counter
from collections.abc import Callable
from itertools import islice
from typing import final

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from itsframe import File, Reader, Request, Sheet
from itsframe_plugins.readers.text import as_utf8

SEPARATORS = "\t", ";", "|", ","  # a comma comes last, as it may be a decimal mark
SAMPLE_ROWS, SAMPLE_BYTES = 60, 2**22
BLANKS = re.compile(rb"[ \t]+")
EDGES = re.compile(rb"(?m)^[ \t]*(?:#[ \t]*)?|[ \t]+(?=\r|$)")

Grid = list[list[str]]


@final
class Delimited(Reader):
    def read(self, file: File, request: Request) -> Sheet:
        content, separator = _separated(file, request)
        rows, line_ends = _sample(head := _head(content), separator)
        names, above, recognised, titles = request.header(rows)
        if not (widths := Counter(len(row) for row in rows[above:] if "".join(row).strip())):
            return Sheet(pa.table([pa.nulls(0)] * len(names), names), titles=titles)
        width = len(names) if len(names) in widths else widths.most_common(1)[0][0]
        names, lines_above = request.fitted(names, width), line_ends[above]
        # Files joined end to end repeat their header and units, which become empty rows.
        for line in (
            filter(None, re.split(r"\r\n?|\n", head)[:lines_above][-2:]) if recognised else ()
        ):
            content = re.sub(b"\n" + re.escape(line.encode()) + b"(?=\r?\n)", b"\n", content)
        table, skipped = _parse(content, separator, width, lines_above)
        return Sheet(table.rename_columns(names), lines_above + 1, skipped, titles)


def headerless_rows(file: File, request: Request) -> Grid:
    """The first rows of data, or none if the file has a header."""
    content, separator = _separated(file, request)
    rows, _ = _sample(_head(content), separator)
    names, above, *_ = request.header(rows)
    return [] if names else [row for row in rows[above:] if "".join(row).strip()]


def _separated(file: File, request: Request) -> tuple[bytes, str]:
    content = as_utf8(file)
    if (separator := _separator(_head(content), request)) is None:
        return BLANKS.sub(b"\t", EDGES.sub(b"", content)), "\t"
    return content, separator


def _head(content: bytes) -> str:
    text = io.TextIOWrapper(io.BytesIO(content[:SAMPLE_BYTES]), "utf-8-sig", "ignore", newline="")
    return "".join(islice(text, 2 * SAMPLE_ROWS))


def _sample(head: str, separator: str) -> tuple[Grid, list[int]]:
    """The first rows, and the number of lines above each."""
    lines = csv.reader(io.StringIO(head, newline=""), delimiter=separator)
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


def _separator(head: str, request: Request) -> str | None:
    """The one that reveals a header, or else splits the rows evenly. None means spaces."""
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

    def parse(on_ragged: Callable[[arrow_csv.InvalidRow], str] | None) -> pa.Table:
        threads = on_ragged is None  # with them, a ragged row would have no number
        return arrow_csv.read_csv(
            pa.BufferReader(content),
            arrow_csv.ReadOptions(
                use_threads=threads, block_size=2**22, skip_rows=above, column_names=names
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

    try:
        try:
            table = parse(None)
        except pa.ArrowInvalid:
            table = parse(on_ragged)
    except pa.ArrowInvalid:
        if not ragged:
            raise
        raise ValueError(
            f"row {ragged[0].number} has {ragged[0].actual_columns} cells, where the others have "
            f"{width}: {ragged[0].text[:80]!r}. Correct or delete it, and quote any text that "
            f"holds a {separator!r}"
        ) from None
    whole_row = rf"\n([^\n]*[{separator}]){{{min(width - 1, 100)}}}"
    spans_lines = quoted and content.count(b"\n", 0, -1) >= above + len(table) + len(skipped)
    for cells in table.columns if spans_lines else ():
        if (row := pc.index(pc.match_substring_regex(cells, whole_row), True).as_py()) >= 0:
            raise ValueError(f"a stray quote in row {above + row + 1} takes in the rows after it")
    return table, [row.number for row in skipped]
