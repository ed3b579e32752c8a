"""The picture of `itsframe inspect`."""

from collections import Counter

import numpy as np
from matplotlib import rc_context, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from itsframe.data.columns import Floats
from itsframe.data.counting import contents
from itsframe.drawing import INK, STYLE, short
from itsframe.harness.inspection import gaps
from itsframe.reading.layout import Reading

MOST_CLASSES = 30


@rc_context(STYLE)
def overview(reading: Reading) -> Figure:
    series, seconds = reading.series, reading.clock.seconds
    labels = ["(no label)"] * len(series) if series.labels is None else series.labels.tolist()
    classes = Counter(label or "(no label)" for label in labels).most_common(MOST_CLASSES)
    figure = Figure((11, max(4.5, 0.2 * len(classes))), layout="constrained")
    axes = figure.subplot_mosaic([["classes", "lengths"], ["classes", "gaps"]])
    names, counts = zip(*reversed(classes), strict=True)
    axes["classes"].barh(range(len(names)), counts, tick_label=list(map(short, names)), color=INK)
    axes["classes"].set(xlabel="series", title="Classes", ymargin=0.01)
    axes["lengths"].hist(contents(series).length, 40, color=INK)
    axes["lengths"].set(xlabel="observations", ylabel="series", title="Lengths")
    _log_histogram(axes["gaps"], gaps(series) * (seconds or 1))
    axes["gaps"].set(
        xlabel="seconds" if seconds else "the data's time units", title="Gaps within a channel"
    )
    return figure


def _log_histogram(axes: Axes, values: Floats) -> None:
    if len(values):
        edges = np.geomspace(values.min() / 1.5, values.max() * 1.5, 50)
        axes.hist(values, edges.tolist(), color=INK)
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(ticker.NullFormatter())
