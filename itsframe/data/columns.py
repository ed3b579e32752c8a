"""The types of a series' columns, how users' arrays become them, and how they are ordered."""

from hashlib import sha256
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from itsframe.errors import UsageError

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
Texts = NDArray[Any]
"""NumPy text; or Python strings, which many windows can share."""


def as_floats(column: ArrayLike, what: str) -> Floats:
    """Dates and durations become seconds, and whatever is marked as missing becomes NaN."""
    if type(column) is np.ndarray and column.dtype == np.float64:
        return column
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


def as_covariate(column: ArrayLike, name: str) -> NDArray[Any]:
    array = np.asarray(column)
    if array.dtype == object and all(isinstance(cell, str) for cell in array.flat):
        return array.astype(np.str_)
    return array if array.dtype.kind == "U" else as_floats(column, f"The covariate '{name}'")


def is_text(column: NDArray[Any]) -> bool:
    return column.dtype.kind in "UO"


def narrowest(positions: NDArray[Any]) -> NDArray[Any]:
    """In the smallest type that holds them: NumPy sorts up to 16 bits in linear time."""
    return positions.astype(np.min_scalar_type(positions.max(initial=0)))


def lexical_key(major: NDArray[Any], minor: Floats) -> NDArray[np.complex128]:
    """Pairs that sort and search as one array: NumPy orders complex numbers by real part first."""
    key = np.empty(len(major), np.complex128)
    key.real, key.imag = major, minor
    return key


def firsts(ordered: NDArray[Any]) -> Indices:
    """Where each run of equal entries begins."""
    return np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1]][: len(ordered)])


def digest(*arrays: NDArray[Any] | None) -> str:
    state = sha256()
    for array in arrays:
        if array is not None and array.dtype == object:
            array = array.astype(np.str_)
        state.update(b"|" if array is None else f"|{array.dtype.str}{array.shape}".encode())
        state.update(b"" if array is None else np.ascontiguousarray(array).data)
    return state.hexdigest()[:16]
