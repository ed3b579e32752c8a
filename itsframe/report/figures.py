"""A leaderboard's figures, at sizes and in colours that suit a paper."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib import rc_context, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from itsframe.drawing import STYLE, short
from itsframe.report.ranking import Leaderboard, Task, names
from itsframe.report.statistics import Estimate, Ranks
from itsframe.settings import LOWER_IS_BETTER

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"
MARKERS = "osD^vPX<>"
MOST_PANELS, MOST_MODELS, COLUMNS = 12, 24, 3

Curves = dict[str, list[tuple[Any, Estimate]]]


def figures(board: Leaderboard) -> dict[str, tuple[str, Figure]]:
    """By name, each with its caption."""
    drawn = {}
    with rc_context(STYLE):
        if board.ranks and len(board.ranks.means) <= 2 * MOST_MODELS:
            caption = (
                "Mean ranks. A bar joins models that the tests cannot tell apart at the 5% level."
            )
            drawn["ranks"] = caption, _ranks(board.ranks)
        looks = _Looks()
        if tasks := [task for task in board.tasks if task.seeds]:
            caption = "Score against training time, with 95% intervals over the seeds."
            drawn["time"] = caption + _only_first(tasks), _times(tasks[:MOST_PANELS], looks)
        if sweeps := list(_sweeps(board)):
            caption = "Score against each swept option, with 95% intervals over the seeds."
            drawn["sweeps"] = caption + _only_first(sweeps), _curves(sweeps[:MOST_PANELS], looks)
    return drawn


class _Looks(dict[str, dict[str, Any]]):
    """A model has one colour and marker throughout."""

    def __missing__(self, name: str) -> dict[str, Any]:
        colour, marker = COLOURS[len(self) % len(COLOURS)], MARKERS[len(self) % len(MARKERS)]
        self[name] = {
            "color": colour,
            "marker": marker,
            "markersize": 5,
            "linewidth": 1.2,
            "elinewidth": 0.8,
        }
        return self[name]


def _only_first(panels: list[Any]) -> str:
    return f" Only the first {MOST_PANELS} of {len(panels)} are drawn." * (
        len(panels) > MOST_PANELS
    )


def _panels(count: int) -> tuple[Figure, list[Axes]]:
    columns, rows = min(count, COLUMNS), math.ceil(count / COLUMNS)
    figure = Figure((3.1 * columns + 1.7, max(2.7 * rows, 3.1)), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def _finish(figure: Figure) -> Figure:
    handles: dict[Any, Any] = {}
    for axes in figure.axes:
        axes.grid(axis="y", color="0.92")
        axes.set_axisbelow(True)
        if axes.get_ylabel() not in LOWER_IS_BETTER:
            low, high = axes.get_ylim()
            axes.set_ylim(max(low, -0.02), min(high, 1 + 0.03 * (1 - max(low, 0))))
        handles |= {bars.get_label(): bars[0] for bars in axes.containers}
    shown = list(handles)[:MOST_MODELS]
    legend = figure.legend(
        [handles[name] for name in shown],
        ["name"] * len(shown),
        loc="outside right center",
        frameon=False,
        ncols=1 + (len(shown) > 14),
        fontsize=8,
    )
    for text, name in zip(legend.texts, shown, strict=True):
        text.set_text(short(name, 30))  # set afterwards, as a leading underscore would hide it
    return figure


def _times(tasks: list[Task], looks: _Looks) -> Figure:
    figure, panels = _panels(len(tasks))
    for axes, task in zip(panels, tasks, strict=True):
        for row in task.rows[:MOST_MODELS]:
            if row.estimate and row.seconds:
                axes.errorbar(
                    row.seconds, *row.estimate, label=row.name, linestyle="", **looks[row.name]
                )
        axes.set(xscale="log", xlabel="training time, s", ylabel=task.metric)
        axes.set_title(short(task.name, 34), size=9)
        low, high = axes.get_xlim()
        axes.set_xlim(low / 1.3, high * 1.3)
        axes.xaxis.set_major_locator(
            ticker.LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,))
        )
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(ticker.NullFormatter())
    return _finish(figure)


def _sweeps(board: Leaderboard) -> Iterator[tuple[str, str, str, Curves]]:
    """For each task and option that takes several values: its name, metric, option and curves."""
    panels: dict[tuple[str, str, str], Curves] = {}
    for task in board.tasks:
        for row in task.rows:
            if not (row.rank and row.estimate):
                continue
            for option, value in row.entry.sweep.items():
                rest = {name: other for name, other in row.entry.sweep.items() if name != option}
                title, name = names(row.entry.model_copy(update={"sweep": rest}))
                curves = panels.setdefault((title, task.metric, option), {})
                curves.setdefault(name, []).append((value, row.estimate))
    for (title, metric, option), curves in panels.items():
        if several := {name: points for name, points in curves.items() if len(points) > 1}:
            yield title, metric, option, several


def _curves(sweeps: list[tuple[str, str, str, Curves]], looks: _Looks) -> Figure:
    figure, panels = _panels(len(sweeps))
    for axes, (title, metric, option, curves) in zip(panels, sweeps, strict=True):
        values: list[Any] = list(
            dict.fromkeys(
                value if _is_number(value) else str(value)
                for points in curves.values()
                for value, _ in points
            )
        )
        numeric = all(map(_is_number, values))
        if not numeric:
            axes.set_xticks(range(len(values)), [short(str(value), 12) for value in values])
        extent = max(values) - min(values) if numeric else len(values)
        shown = list(curves.items())[:MOST_MODELS]
        for number, (name, points) in enumerate(shown):
            # A little apart, so that no interval hides another.
            shift = extent * min(0.01, 0.06 / len(shown)) * (number - (len(shown) - 1) / 2)
            placed = sorted(
                (
                    value if numeric else list(map(str, values)).index(str(value)),
                    estimate.mean,
                    estimate.margin or 0,
                )
                for value, estimate in points
            )
            places, means, margins = np.array(placed).T
            axes.errorbar(places + shift, means, margins, label=name, **looks[name])
        axes.set(xlabel=short(option), ylabel=metric)
        axes.set_title(short(title, 34), size=9)
    return _finish(figure)


def _is_number(value: object) -> bool:
    return type(value) in (int, float)


def _ranks(ranks: Ranks) -> Figure:
    """Demšar's diagram: the better half is named on the left, and the rest on the right."""
    count, cliques = len(ranks.means), ranks.cliques()
    half, first_line = math.ceil(count / 2), 0.6 + 0.35 * len(cliques)
    depth = first_line + half
    figure = Figure((7.5, 1.0 + 0.22 * depth), layout="constrained")
    axes = figure.add_subplot(xlim=(1, count), ylim=(depth, 0), yticks=[])
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
    axes.xaxis.tick_top()
    axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    axes.set_title(
        f"mean rank over {ranks.tasks} tasks (critical difference {ranks.critical_difference:.2f})",
        size=9,
    )
    margin = 0.03 * (count - 1)
    for number, (name, mean) in enumerate(ranks.means.items()):
        left = number < half
        edge = 1 - margin if left else count + margin
        height = first_line + (number if left else count - 1 - number)
        axes.plot([mean, mean, edge], [0, height, height], color="0.2", lw=0.8, clip_on=False)
        label = f"{short(name, 30)}  {mean:.2f} " if left else f" {mean:.2f}  {short(name, 30)}"
        axes.text(edge, height, label, ha="right" if left else "left", va="center")
    for number, (start, end) in enumerate(cliques):
        axes.plot([start, end], [0.35 * (number + 1)] * 2, color=COLOURS[1], lw=3, clip_on=False)
    return figure
