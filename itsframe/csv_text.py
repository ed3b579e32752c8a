"""CSV in which users' text stays text."""

import csv
import itertools
import re
from collections.abc import Iterable, Sequence
from types import SimpleNamespace

FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)\s*[=+\-@]|[\t\r]")


def to_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    lines: list[str] = []
    # The writer quotes only the line ends that it uses itself, so its own are changed afterwards.
    writer = csv.writer(SimpleNamespace(write=lambda line: lines.append(f"{line[:-2]}\n")))
    writer.writerows(map(_as_text, row) for row in itertools.chain([header], rows))
    return "".join(lines).encode()


def _as_text(cell: object) -> object:
    """Keep a spreadsheet from running an id or a label as a formula."""
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell
