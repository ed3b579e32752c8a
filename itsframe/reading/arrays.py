"""Series from arrays, and from lists of (times, values)."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from itsframe.data.columns import Floats, as_floats
from itsframe.data.recordings import Recordings
from itsframe.data.series import SeriesSet
from itsframe.errors import UsageError

AXES = "series", "channel", "time"


def from_array(array: Any, axes: str | Sequence[str] | None, names: Sequence[str]) -> SeriesSet:
    """NaN marks no observation, and a time is a position along its axis."""
    values = as_floats(array, "The array")
    if axes is None and values.ndim != 2:
        raise UsageError(
            f"Say what the axes of an array of shape {values.shape} are, as in "
            "axes='series,time,channel' or axes='series,channel,time'."
        )
    stated = axes.split(",") if isinstance(axes, str) else axes or ("series", "time")
    order = [axis.strip().lower().removesuffix("s") for axis in stated]
    order = ["series" if axis == "serie" else axis for axis in order]
    if len(order) != values.ndim or sorted(order) not in (sorted(AXES), ["series", "time"]):
        raise UsageError(
            f"axes={axes!r} does not suit an array of shape {values.shape}. Name series and time "
            "once each, and channel if there is a third."
        )
    if values.ndim == 2:
        values, order = values[..., None], [*order, "channel"]
    values = values.transpose([order.index(axis) for axis in AXES])
    count, channels, steps = values.shape
    seen = ~np.isnan(values)
    lengths = seen.sum(axis=2).ravel()
    segment = np.arange(count * channels, dtype=np.int32)
    recordings = Recordings.from_observations(
        count,
        _channel_names(channels, names),
        recording=(segment // max(channels, 1)).repeat(lengths),
        channel=(segment % max(channels, 1)).repeat(lengths),
        time=np.broadcast_to(np.arange(float(steps)), values.shape)[seen],
        value=values[seen],
    )
    return SeriesSet.whole(recordings)


def from_list(series: Sequence[Any], names: Sequence[str]) -> SeriesSet:
    """Each is `{channel: (times, values)}`, or `(times, values)` with a row for each time."""

    def channels(number: int, one: Any) -> Mapping[str, tuple[Any, Any]]:
        if isinstance(one, Mapping):
            return one
        if not _is_pair(one):
            raise UsageError(
                f"Series {number} is neither (times, values) nor a dict of such pairs."
            )
        times, values = one[0], as_floats(one[1], f"The values of series {number}")
        columns: Floats = values.T if values.ndim == 2 else values[None]
        return {
            n: (times, v) for n, v in zip(_channel_names(len(columns), names), columns, strict=True)
        }

    return SeriesSet.from_channels([channels(number, one) for number, one in enumerate(series)])


def is_list_of_series(source: Any) -> bool:
    """As against an array, or nested lists that stand for one."""
    if isinstance(source, np.ndarray) and (source.dtype != object or source.ndim != 1):
        return False
    first: Any = next(iter(source), {})
    return isinstance(first, Mapping) or _is_pair(first)


def _is_pair(one: Any) -> bool:
    return isinstance(one, tuple | list) and len(one) == 2 and hasattr(one[0], "__len__")


def _channel_names(count: int, names: Sequence[str]) -> Sequence[str]:
    if names and len(names) != count:
        raise UsageError(
            f"There are {count} channels, where {len(names)} are expected: {', '.join(names)}. The "
            "values of a series have a row for each time."
        )
    return names or (["value"] if count == 1 else [f"dim_{n}" for n in range(count)])
