"""The types of a series' columns, and the one way in which users' arrays become them."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from itsframe.errors import UsageError

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Texts = NDArray[np.str_]


def as_floats(column: ArrayLike, what: str) -> Floats:
    """Dates and durations become seconds, and whatever is marked as missing becomes NaN."""
    try:
        array = np.asanyarray(column)
        if array.dtype.kind == "M":
            array = array - np.datetime64(0, "s")
        if array.dtype.kind == "m":
            array = array / np.timedelta64(1, "s")
        return np.ma.filled(array.astype(np.float64, copy=False), np.nan)
    except (TypeError, ValueError) as error:
        raise UsageError(f"{what} must be numbers, or datetime64: {error}.") from error


def as_labels(column: ArrayLike) -> Texts:
    labels = np.asarray(column, object)
    if labels.ndim != 1:
        raise UsageError(f"Give one label for each series, not an array of shape {labels.shape}.")
    for row, label in enumerate(labels):
        if label is None or str(label) in ("", "nan", "<NA>"):
            raise UsageError(f"Series {row} has no label: it is {label!r}.")
    return labels.astype(np.str_)
