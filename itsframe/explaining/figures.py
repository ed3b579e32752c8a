"""Pictures of series, and of where a model looked in them."""

from typing import Any

import numpy as np
from matplotlib import dates, rc_context, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from itsframe.data.counting import by_channel
from itsframe.drawing import INK, STYLE, short
from itsframe.explaining.evidence import Evidence
from itsframe.reading.clock import Clock

LOOKED, AGAINST = "#e08214", "#8073ac"
MOST_CHANNELS, MOST_POINTS = 40, 20_000


@rc_context(STYLE)
def evidence_figure(evidence: list[Evidence], clock: Clock, *, titled: bool = True) -> Figure:
    counts = [min(max(len(set(one.observations.channel)), 1), MOST_CHANNELS) for one in evidence]
    heights = [1.5 + max(0.55 * count, 1.4) for count in counts]
    figure = Figure((9, sum(heights)), layout="constrained")
    panels = figure.subfigures(len(evidence), 1, squeeze=False, height_ratios=heights)[:, 0]
    for panel, one, count in zip(panels, evidence, counts, strict=True):
        if titled:
            truth = f" (labelled {short(one.true_label)})" if one.true_label else ""
            title = f"{short(one.id)}: {short(one.label)}, p = {one.probability:.2f}{truth}"
            panel.suptitle(title, x=0.01, ha="left", weight="bold")
        _draw(panel, one, count, clock)
    return figure


def _draw(panel: SubFigure, one: Evidence, count: int, clock: Clock) -> None:
    ratios = [0.75, *[max(0.55, 1.4 / count)] * count]
    top, *rows = panel.subplots(count + 1, sharex=True, height_ratios=ratios)
    flat, along = one.observations, _time_axis(rows[-1], one, clock)
    busiest = sorted(by_channel(flat.channel), key=lambda pair: -len(pair[1]))
    for axes, (channel, own) in zip(
        rows, sorted(busiest[:count], key=lambda p: p[0]), strict=False
    ):
        own = own[:: len(own) // MOST_POINTS + 1]
        axes.plot(along(flat.time[own]), flat.value[own], ".", color=INK, markersize=3.5)
        axes.set_ylabel(short(flat.channels[channel], 26), rotation=0, ha="right", va="center")
        axes.margins(y=0.15)
        axes.yaxis.set_major_locator(ticker.MaxNLocator(2 if count > 2 else 4))
    if len(busiest) > count:
        rows[-1].set_xlabel(f"The {count} busiest of {len(busiest)} channels")

    if one.stretches[0].state is None:
        _draw_importances(top, rows, one, along)
    else:
        _draw_states(top, rows, one, along)
    panel.align_ylabels()


def _draw_states(top: Axes, rows: list[Axes], one: Evidence, along: Any) -> None:
    edges = along(np.array([one.start, *(stretch.end for stretch in one.stretches)]))
    states = np.array([stretch.state for stretch in one.stretches])
    top.stairs(states, edges, baseline=None, color=INK)
    top.set(ylim=(0.5, states.max() + 0.5), yticks=np.unique(states))
    top.set_ylabel("state", rotation=0, ha="right", va="center")
    for axes in rows:
        place = axes.get_xaxis_transform()
        shades: Any = {"cmap": "tab10", "vmin": 0.5, "vmax": 10.5, "alpha": 0.25, "zorder": 0}
        limits = axes.get_ylim()
        axes.pcolormesh(edges, [0, 1], (states[None] - 1) % 10 + 1, transform=place, **shades)
        axes.set_ylim(limits)


def _draw_importances(top: Axes, rows: list[Axes], one: Evidence, along: Any) -> None:
    strongest = max(*(abs(stretch.importance) for stretch in one.stretches), 0.02)
    for number, (moment, start, end, importance, _) in enumerate(one.stretches, start=1):
        left, right = along(np.array([start, end]))
        colour = LOOKED if importance >= 0 else AGAINST
        top.bar(
            left, importance, right - left, align="edge", color=colour, alpha=0.6, edgecolor="w"
        )
        for axes in rows:
            if moment is None:
                axes.axvspan(
                    left, right, color=colour, alpha=0.35 * abs(importance) / strongest, lw=0
                )
            else:
                axes.axvspan(left, right, color=LOOKED, alpha=0.12, lw=0)
                axes.axvline(along(moment), color=LOOKED, lw=1)
        if moment is not None:
            # Each on a line of its own, as moments often fall close together.
            height = 1 - (number - 0.5) / len(one.stretches)
            top.text(
                along(moment),
                height,
                str(number),
                transform=top.get_xaxis_transform(),
                ha="center",
                va="center",
                size=8,
            )
    top.axhline(0, color="0.6", lw=0.6)
    top.set_ylim(min(0, *(s.importance for s in one.stretches)) * 1.1, strongest * 1.1)
    top.set_ylabel("importance", rotation=0, ha="right", va="center")


def _time_axis(axes: Axes, one: Evidence, clock: Clock) -> Any:
    """Label the axis as the data writes its times, and return the map from a time to a place."""
    if clock.style in ("date", "zoned"):
        locator = dates.AutoDateLocator()
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
        return lambda time: time / clock.factor / 86400
    if clock.style == "duration":
        span = (one.end - one.start) / clock.factor
        unit = 3600 if span > 4 * 3600 else 60 if span > 240 else 1
        axes.xaxis.set_major_formatter(lambda place, _: clock.show(place * unit * clock.factor))
        return lambda time: time / clock.factor / unit
    axes.xaxis.set_major_locator(ticker.MaxNLocator(5 if abs(one.end) > 1e6 else "auto"))
    return lambda time: time / clock.factor
