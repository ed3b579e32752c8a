"""Columns of names: ids, channels, labels and categories. 007 stays 007."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from itsframe.data.columns import Mask
from itsframe.reading.table import Column

# Narrower than for numbers: "None" or "-" may well be a class.
NO_LABEL = frozenset(
    ["NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "NULL", "null", "<NA>", "?", "\\N"]
)
NOTHING = -1


class Codes(NamedTuple):
    names: list[str]
    """In the order in which they first appear."""
    codes: NDArray[np.int32]
    """Each row's place in `names`, or `NOTHING`."""

    def renamed(self, names: Sequence[str | None]) -> "Codes":
        """Equal names merge, and a name of None becomes `NOTHING`."""
        place: dict[str, int] = {}
        new = [NOTHING if name is None else place.setdefault(name, len(place)) for name in names]
        unchanged = new == list(range(len(new)))
        return Codes(list(place), self.codes if unchanged else look_up(new, self.codes, NOTHING))

    def rows_of(self, chosen: Iterable[Any]) -> Mask:
        """From whether each name is chosen to whether each row is."""
        return look_up(chosen, self.codes, False)

    def tally(self, rows: Mask) -> NDArray[Any]:
        """How many of these rows each name has."""
        return np.bincount(self.codes[rows] + 1, minlength=len(self.names) + 1)[1:]

    def paired(self, other: "Codes") -> tuple[list[tuple[int, int]], NDArray[np.int32]]:
        """The pairs of codes that occur, and each row's place among them, or `NOTHING`."""
        rows = (self.codes != NOTHING) & (other.codes != NOTHING)
        both = self.codes[rows].astype(np.int64) * len(other.names) + other.codes[rows]
        codes = np.full(len(rows), NOTHING, np.int32)
        distinct, codes[rows] = np.unique(both, return_inverse=True)
        return [divmod(pair, len(other.names)) for pair in distinct.tolist()], codes

    def texts(self) -> NDArray[Any]:
        return np.array([*self.names, ""], object)[self.codes]


def look_up(per_name: Any, codes: NDArray[Any], nothing: Any) -> NDArray[Any]:
    dtype = np.int32 if type(nothing) is int else None
    return np.array([*per_name, nothing], dtype)[codes]


def read_codes(column: Column, missing: Collection[str] = ()) -> Codes:
    cells = column.cells
    if cells.null_count == len(cells):
        return Codes([], np.full(len(cells), NOTHING, np.int32))
    if pa.types.is_nested(cells.type):
        raise column.refuse(0, "is a list or a record, and not one value.")
    if not pa.types.is_dictionary(cells.type):
        cells = pc.dictionary_encode(cells)
    cells = cells.cast(pa.dictionary(pa.int32(), cells.type.value_type)).unify_dictionaries()
    indices = pa.chunked_array([chunk.indices for chunk in cells.chunks], pa.int32())
    present = pc.unique(indices).drop_null()
    texts = [_text(value) for value in cells.chunk(0).dictionary.take(present).to_pylist()]
    place = np.full(len(cells.chunk(0).dictionary) + 1, NOTHING, np.int32)
    place[present.to_numpy()] = np.arange(len(present))
    found = Codes(texts, place[indices.fill_null(NOTHING).to_numpy()])
    return found.renamed([text if text and text not in missing else None for text in texts])


def settle_case(column: Column, found: Codes, case: str | None) -> Codes:
    """Names that differ only in letter case may be a slip or be meant, so the user must say."""
    first: dict[str, str] = {}
    for code, name in enumerate(found.names):
        if (other := first.setdefault(name.casefold(), name)) != name and case is None:
            raise column.refuse(
                (found.codes == code).argmax(),
                f"differs from '{other}' only in letter case. If they are the same, add "
                "--data.case fold; if not, --data.case keep.",
            )
    return (
        found.renamed([first[name.casefold()] for name in found.names]) if case == "fold" else found
    )


def _text(value: object) -> str:
    """As the value would stand in a text file."""
    if isinstance(value, float):
        return "" if np.isnan(value) else str(int(value) if value.is_integer() else value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace").strip()
    return "" if value is None else normalize("NFC", str(value).strip())
