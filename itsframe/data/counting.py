"""Where series meet observations. Each function works a block at a time."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from itsframe.data.columns import Floats, Indices, firsts, lexical_key, narrowest
from itsframe.data.series import SeriesSet


class Contents(NamedTuple):
    """For each series."""

    length: Indices
    first: Floats
    last: Floats
    """The times of its outermost observations. Without any, both are its start."""


def contents(series: SeriesSet) -> Contents:
    count, first, last = np.zeros(len(series), np.int64), series.start.copy(), series.start.copy()
    for rows, block in series.blocks():
        flat = block.recordings
        if len(block) == len(flat):
            count[rows], (earliest, latest) = np.diff(flat.offsets), flat.extents()
        elif len(places := _places(block)):
            low, high = _bounds(places, block)
            count[rows] = (high - low).clip(0)
            earliest, latest = places.imag.take([low, high - 1], mode="clip")
        else:
            continue
        filled = count[rows] > 0
        first[rows[filled]], last[rows[filled]] = earliest[filled], latest[filled]
    return Contents(count, first, last)


def most_times(series: SeriesSet) -> int:
    """The most distinct times at which any one series has observations."""
    most = 0
    for _, block in series.blocks():
        places = _places(block)
        low, high = _bounds(places[firsts(places)], block)
        most = max(most, int((high - low).max()))
    return most


def coverage(block: SeriesSet) -> Indices:
    """How many of a block's series hold each of its observations."""
    flat = block.recordings
    if len(block) == len(flat):
        return np.ones(len(flat.time), np.int64)
    places = lexical_key(flat.owners(), flat.time)
    begun = np.sort(lexical_key(block.recording, block.start)).searchsorted(places, "right")
    return begun - np.sort(lexical_key(block.recording, block.end)).searchsorted(places, "left")


def channel_totals(series: SeriesSet) -> Floats:
    """Each channel's observations, counted once for each series that holds them."""
    totals = np.zeros(len(series.recordings.channels))
    for _, block in series.blocks():
        totals += np.bincount(block.recordings.channel, coverage(block), len(totals))
    return totals


def channel_values(series: SeriesSet, channels: list[int]) -> Iterator[Floats]:
    """For each of these channels in turn, the values that any of the series holds."""
    pieces: dict[int, list[Floats]] = {channel: [np.empty(0)] for channel in channels}
    for _, block in series.blocks():
        flat = block.recordings.where(coverage(block) > 0)
        for channel, rows in by_channel(flat.channel):
            if channel in pieces:
                pieces[channel].append(flat.value[rows])
    return (np.concatenate(pieces.pop(channel)) for channel in channels)


def by_channel(channel: NDArray[Any]) -> Iterator[tuple[int, Indices]]:
    """Each channel that occurs, and where it does, in order."""
    order = narrowest(channel).argsort(kind="stable")
    starts = firsts(channel[order])
    return zip(channel[order[starts]].tolist(), np.split(order, starts[1:]), strict=False)


def _places(block: SeriesSet) -> NDArray[np.complex128]:
    return np.sort(lexical_key(block.recordings.owners(), block.recordings.time), kind="stable")


def _bounds(places: NDArray[np.complex128], block: SeriesSet) -> tuple[Indices, Indices]:
    low = places.searchsorted(lexical_key(block.recording, block.start), "left")
    return low, places.searchsorted(lexical_key(block.recording, block.end), "right")
