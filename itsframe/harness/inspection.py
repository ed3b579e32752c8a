"""What a set of series holds, before any model sees it."""

from collections import Counter
from typing import Any

import numpy as np

from itsframe.data.columns import Floats, is_text
from itsframe.data.counting import channel_values, contents
from itsframe.data.series import SeriesSet
from itsframe.harness.user_data import class_notes
from itsframe.reading.layout import Reading
from itsframe.reading.names import listed

SAMPLE = 5_000_000  # observations that gaps and extremes are taken from
FEWEST_REPEATS, FEWEST_DISTINCT = 3, 10


def describe(reading: Reading) -> dict[str, Any]:
    series, flat = reading.series, reading.series.recordings
    classes = Counter(() if series.labels is None else series.labels.tolist())
    unlabelled = len(series) if series.labels is None else classes.pop("", 0)
    counts = np.bincount(flat.channel, minlength=len(flat.channels))
    lengths = contents(series).length
    present = np.flatnonzero(counts).tolist()
    values = channel_values(SeriesSet.whole(flat), present)
    return {
        "series": len(series),
        "channels": len(present),
        "observations": len(flat.time),
        "classes": len(classes),
        "class_counts": dict(classes.most_common()),
        "unlabelled": unlabelled,
        "empty": int((lengths == 0).sum()),
        "recordings": len(flat),
        "groups": None if series.groups is None else len(set(series.groups)),
        "time": reading.clock.model_dump(include={"style", "seconds"}),
        "lengths": _summary(lengths.astype(float)),
        "spans": _summary(series.end - series.start),
        "gaps": _summary(gaps(series)),
        "by_channel": {
            flat.channels[n]: {"observations": int(counts[n]), **(_summary(each) or {})}
            for n, each in zip(present, values, strict=True)
        },
        "static": {n: "categories" if is_text(c) else "numbers" for n, c in series.static.items()},
        "notes": [*reading.notes, *class_notes(series)[1:], *repeated_extremes(series)],
    }


def gaps(series: SeriesSet) -> Floats:
    """From each observation to its channel's next."""
    flat = _sample(series).recordings
    return np.diff(flat.time)[(np.diff(flat.channel) == 0) & (np.diff(flat.owners()) == 0)]


def repeated_extremes(series: SeriesSet) -> list[str]:
    """A value that recurs far from all others is most often a code for a missing one."""
    sample = _sample(series)
    names = sample.recordings.channels
    variables = zip(names, channel_values(sample, list(range(len(names)))), strict=True)
    static = [(name, c[~np.isnan(c)]) for name, c in series.static.items() if not is_text(c)]
    found: dict[float, list[str]] = {}
    for name, values in *variables, *static:
        distinct, counts = np.unique(values, return_counts=True)
        if len(distinct) >= FEWEST_DISTINCT:
            low, high = np.quantile(distinct[1:-1], [0.05, 0.95])
            for end, inner in (0, 1), (-1, -2):
                if (
                    counts[end] >= FEWEST_REPEATS
                    and abs(distinct[end] - distinct[inner]) > (high - low) / 2
                ):
                    found.setdefault(distinct[end], []).append(name)
    return [
        f"{value:.15g} recurs far from the other values of {listed(names)}. If it stands for no "
        f"value, add --data.missing '{names[0]}={value:.15g}'."
        for value, names in list(found.items())[:5]
    ]


def _sample(series: SeriesSet) -> SeriesSet:
    flat = series.recordings
    return SeriesSet.whole(flat.take(np.arange(0, len(flat), len(flat.time) // SAMPLE + 1)))


def _summary(values: Floats) -> dict[str, float] | None:
    if not len(values):
        return None
    return dict(
        zip(("min", "median", "max"), np.quantile(values, [0, 0.5, 1]).tolist(), strict=True)
    )
