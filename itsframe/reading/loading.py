"""From paths, through the readers, to one table."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa

from itsframe.errors import UsageError
from itsframe.files import UNREADABLE
from itsframe.reading.files import Allowance, File, Walk
from itsframe.reading.names import listed
from itsframe.reading.reader import Reader, Request, Sheet
from itsframe.reading.table import Part, Table
from itsframe.registry import installed

PLAIN_TEXT = ".csv"  # what a file that was named outright is taken for, if its suffix is unknown


class Loader:
    def __init__(self, gigabytes: float, notes: list[str]) -> None:
        self._allowance, self._notes = Allowance(gigabytes), notes
        self._records = [
            e.record for e in reversed(installed().entries) if e.record.kind == "reader"
        ]
        self._suffixes = {suffix for record in self._records for suffix in record.suffixes}

    def table(
        self,
        paths: Sequence[Path],
        request: Request,
        *,
        test: Sequence[Path] = (),
        without: Sequence[Path] = (),
        reader: str | None = None,
    ) -> Table:
        def wanted(path: PurePosixPath) -> bool:
            return reader is not None or path.suffix.lower() in self._suffixes

        walk, sheets = Walk(self._allowance, wanted), list[tuple[Part, Sheet]]()
        for some, others in (paths, test), (test, paths):
            before = len(sheets)
            for file in walk.files(some, [*others, *without]):
                sheet = self._read(file, request, reader)
                details = sheet.table.num_rows, sheet.first_row, sheet.skipped, sheet.lines
                sheets.append((Part(file.name, file.path, *details, for_test=some is test), sheet))
            if some and len(sheets) == before:
                known = ", ".join(sorted(self._suffixes))
                raise UsageError(
                    f"{listed(some)} holds no file of a known kind: {known}. If its files have "
                    "another suffix, add --data.reader delimited."
                )
        if walk.skipped:
            self._notes.append(f"Skipped files that are not data: {listed(walk.skipped)}.")
        if titles := [
            f"{title[:60]!r} in {part.path.name}"
            for part, sheet in sheets
            for title in sheet.titles
        ]:
            self._notes.append(f"Passed over text above the data: {listed(titles, 3)}.")
        return Table(sheets)

    def _read(self, file: File, request: Request, chosen: str | None) -> Sheet:
        suffix = file.path.suffix.lower()
        suffix = suffix if suffix in self._suffixes else PLAIN_TEXT
        records = [record for record in self._records if suffix in record.suffixes]
        try:
            for record in [installed().find("reader", chosen).record] if chosen else records:
                reader: Reader = record.load()(record.options())
                if chosen or reader.accepts(file, request):
                    return reader.read(file, request)
        except MemoryError:
            raise UsageError(f"{file.name} does not fit in this machine's memory.") from None
        except (*UNREADABLE, pa.ArrowException) as error:
            raise UsageError(f"Cannot read {file.name}: {str(error).rstrip('.')}.") from error
        raise UsageError(f"No reader accepts {file.name}. Name one with --data.reader.")


def frame_table(frame: Any, name: str) -> Table:
    """A pandas or polars frame, an Arrow table, or a mapping of columns."""
    if hasattr(frame, "collect"):  # a lazy one
        frame = frame.collect()
    try:
        table = _as_arrow(frame)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise UsageError(f"{name} cannot be read as a table: {error}") from error
    return Table([(Part(name, PurePosixPath(name), table.num_rows, 0), Sheet(table, 0))])


def _as_arrow(frame: Any) -> pa.Table:
    try:
        return pa.table(frame)
    except pa.ArrowException:
        if not hasattr(frame, "astype"):
            raise
        # Arrow refuses a pandas column that mixes numbers and text. As text, its fault is named.
        mixed = {column: "string" for column, kind in frame.dtypes.items() if kind.kind == "O"}
        return pa.table(frame.astype(mixed))
