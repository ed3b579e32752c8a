"""A picture of the scores of links."""

import math
from collections.abc import Sequence

from matplotlib import rc_context
from matplotlib.figure import Figure

from itsframe.data.columns import Floats
from itsframe.drawing import STYLE, short

MOST_NAMES = 50


@rc_context(STYLE)
def heat_map(
    scores: Floats, channels: Sequence[str], classes: Sequence[str], method: str
) -> Figure:
    stack = scores.reshape(-1, len(channels), len(channels))
    columns = math.ceil(len(stack) ** 0.5)
    rows, side = math.ceil(len(stack) / columns), min(3.5 + 0.12 * len(channels), 9)
    figure = Figure((columns * side + 1, rows * side), layout="constrained")
    ticks = range(0, len(channels), math.ceil(len(channels) / MOST_NAMES))
    names = [short(channels[tick], 20) for tick in ticks]
    for n, matrix in enumerate(stack):
        axes = figure.add_subplot(rows, columns, n + 1)
        image = axes.imshow(matrix, cmap="Blues", vmin=0, vmax=stack.max() or 1)
        axes.set_xticks(ticks, names, rotation=90)
        axes.set_yticks(ticks, names)
        axes.set(xlabel="Target", ylabel="Source", title=short(classes[n]) if classes else "")
    figure.colorbar(image, ax=figure.axes, label=f"Score by {method}", shrink=0.6)
    return figure
