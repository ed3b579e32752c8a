"""Which recording each row belongs to, and the facts that hold for a whole recording."""

import re
from collections.abc import Sequence
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from itsframe.data.columns import Mask
from itsframe.errors import UsageError
from itsframe.reading.layout import Context
from itsframe.reading.names import PARTS, plain
from itsframe.reading.table import Column, Part, Table, place
from itsframe.reading.texts import NOTHING, Codes, read_codes


def read_ids(table: Table, column: str | None, context: Context) -> Codes:
    files = Codes(file_names(table.parts), table.per_row(range(len(table.parts))))
    if column is None:
        return files
    ids = read_codes(table[column])
    if context.options.ids == "shared":
        return ids
    pairs, codes = files.paired(ids)
    return Codes([f"{files.names[file]}/{ids.names[own]}" for file, own in pairs], codes)


def file_names(parts: Sequence[Part]) -> list[str]:
    """Their stems; or as much of their paths as it takes to tell them apart."""
    stems = [part.path.with_suffix("").parts for part in parts]
    for depth in range(1, max(map(len, stems)) + 1):
        if len(set(names := [normalize("NFC", "/".join(stem[-depth:])) for stem in stems])) == len(
            parts
        ):
            return names
    if len({part.name for part in parts}) < len(parts):
        raise UsageError("An archive holds two files of the same name.")
    return [part.name for part in parts]


def file_parts(parts: Sequence[Part]) -> list[str] | None:
    """Each file's part of the split, if --test-data or the names of all the files give it."""
    if any(part.for_test for part in parts):
        return ["test" if part.for_test else "train" for part in parts]
    for words in (
        [re.split(r"[_\-. ]", part.path.stem)[-1] for part in parts],
        [part.path.parent.name for part in parts],
    ):
        found = [PARTS.get(plain(word), "") for word in words]
        if all(found) and {"train", "test"} <= set(found):
            return found
    return None


def file_groups(parts: Sequence[Part], pattern: str) -> list[str]:
    groups = []
    for part in parts:
        if not (match := re.search(pattern, part.path.name) or re.search(pattern, str(part.path))):
            raise UsageError(f"--data.group-pattern '{pattern}' does not match {part.path.name}.")
        groups.append(match[match.lastindex or 0])
    return groups


def per_file(table: Table, ids: Codes, facts: Sequence[str], problem: str) -> NDArray[Any]:
    """Each recording's fact, from the files that hold it."""
    names = list(dict.fromkeys(facts))
    of_rows = table.per_row([names.index(fact) for fact in facts])
    found, conflict = one_each(ids, of_rows, of_rows != NOTHING, NOTHING)
    if conflict is not None:
        here, there = (place(table.parts, row) for row in conflict)
        raise UsageError(
            f"The id '{ids.names[ids.codes[conflict[0]]]}' is in both {here} and {there}, "
            f"{problem} "
            "If these are two series, add --data.ids per-file."
        )
    return Codes(names, found).texts()


def per_recording(
    column: Column, ids: Codes, values: NDArray[Any], known: NDArray[Any], advice: str
) -> NDArray[Any]:
    """Each recording's one value in a column: a number or a code.

    `known` is a mask over the column's rows, or else the rows that `values` are from.
    """
    rows = None if known.dtype == bool else known
    owners = ids if rows is None else Codes(ids.names, ids.codes[rows])
    mask = known if rows is None else np.ones(len(rows), bool)
    found, conflict = one_each(
        owners, values, mask, np.nan if values.dtype.kind == "f" else NOTHING
    )
    if conflict is not None:
        row, other = conflict if rows is None else rows[list(conflict)]
        raise column.refuse(
            row,
            f"conflicts with '{column.cells[int(other)].as_py()}' for the same id, "
            f"'{ids.names[ids.codes[row]]}', in {place(column.parts, other)}. {advice}",
        )
    return found


def one_each(
    ids: Codes, values: NDArray[Any], known: Mask, nothing: Any
) -> tuple[NDArray[Any], tuple[int, int] | None]:
    """Each recording's first known value; and two rows that disagree, if any do."""
    known = known & (ids.codes != NOTHING)
    # Only where a run of equal rows begins, which is far fewer rows in most tables.
    same = known[:-1] & (values[1:] == values[:-1]) & (ids.codes[1:] == ids.codes[:-1])
    known[1:] &= ~same
    rows = np.flatnonzero(known)
    owners, leaders = np.unique(ids.codes[rows], return_index=True)
    found = np.full(len(ids.names), nothing, values.dtype)
    found[owners] = values[rows[leaders]]
    if not (wrong := rows[values[rows] != found[ids.codes[rows]]]).size:
        return found, None
    return found, (wrong[0], rows[leaders[owners.searchsorted(ids.codes[wrong[0]])]])
