"""Cutting recordings into windows, and labelling them from labels that vary in time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from itsframe.data.columns import Floats, Indices
from itsframe.errors import UsageError
from itsframe.lengths import Length

MOST_WINDOWS = 20_000_000
UNKNOWN = -1


class Track(NamedTuple):
    """Labels in time, sorted by recording and time. It holds only those that are known."""

    recording: NDArray[Any]
    time: Floats
    label: NDArray[Any]


class Windows(NamedTuple):
    recording: NDArray[Any]
    start: Floats
    end: Floats
    reach: Floats
    """The last time that the label draws on."""
    label: NDArray[np.int32]


@dataclass(frozen=True)
class Windowing:
    """Lengths are as users write them: "30min", "200rows", or a number in the data's units."""

    window: str
    stride: str | None = None
    horizon: str | None = None
    rule: Literal["last", "majority", "any"] = "last"
    positive: int = 1
    unit_seconds: float | None = None

    def cut(self, rows: Sequence[Floats], labels: Track | None) -> Windows:
        """`rows` has each recording's distinct times, in order.

        Windows count on from a recording's first row, so no later row moves an earlier window.
        """
        cuts, total = [], 0
        for recording, time in enumerate(rows):
            end = self._ends(time, MOST_WINDOWS - total)
            total += len(end)
            last = time.searchsorted(end, "right") - 1
            in_rows, amount = self._length(self.window)
            start = time[last - int(amount) + 1] if in_rows else end - amount
            reach = self._reach(time, end, last)
            label = np.full(len(end), UNKNOWN, np.int32)
            if labels is not None and len(end):
                own = slice(*labels.recording.searchsorted([recording, recording + 1]))
                label[:] = self._labels(
                    labels.time[own], labels.label[own], start, end, reach, time[-1]
                )
            cuts.append((np.full(len(end), recording, np.int32), start, end, reach, label))
        windows = Windows(*map(np.concatenate, zip(*cuts, strict=True)))
        return windows if self.horizon else windows._replace(reach=windows.end)

    def _length(self, text: str) -> tuple[bool, float]:
        length = Length.parse(text)
        return length.in_rows, length.in_units(self.unit_seconds)

    def _ends(self, time: Floats, most: int) -> Floats:
        in_rows, size = self._length(self.window)
        if len(time) < (size if in_rows else 1):
            return time[:0]
        first = time[int(size) - 1] if in_rows else time[0] + size
        in_rows, stride = self._length(self.stride or self.window)
        if in_rows:
            return time[time.searchsorted(first) :: int(stride)]
        count = np.floor((time[-1] - first) / stride + 1e-9) + 1
        if count > most:
            raise UsageError(
                f"There would be more windows than the limit of {MOST_WINDOWS:,}. Raise "
                f"--data.stride."
            )
        return first + stride * np.arange(max(count, 0))

    def _reach(self, time: Floats, end: Floats, last: Indices) -> Floats:
        if self.horizon is None:
            return end
        in_rows, amount = self._length(self.horizon)
        return (
            np.r_[time, np.inf].take(last + int(amount), mode="clip") if in_rows else end + amount
        )

    def _labels(
        self, time: Floats, label: Indices, start: Floats, end: Floats, reach: Floats, stop: float
    ) -> Indices:
        low = time.searchsorted(end, "right") if self.horizon else time.searchsorted(start)
        high = time.searchsorted(reach, "right")

        def count(wanted: int) -> Indices:
            running = np.r_[0, (label == wanted).cumsum()]
            return running[high] - running[low]

        chosen = np.where(high > low, np.r_[UNKNOWN, label][high], UNKNOWN)
        if self.rule == "majority":
            last, most = chosen, np.zeros(len(end))
            for candidate in np.unique(label):
                votes = count(candidate) + 0.5 * (last == candidate)  # the last label breaks a tie
                chosen, most = np.where(votes > most, candidate, chosen), np.maximum(votes, most)
        # What a horizon holds past the end of its recording is unknown.
        chosen[reach > max(stop, time.max(initial=-np.inf)) + 1e-9 * (end - start)] = UNKNOWN
        if self.rule == "any":
            chosen[count(self.positive) > 0] = self.positive
        return chosen
