"""Draws the README's picture: CAT's glimpses of a test series, and where the signal was planted."""

from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

import itsframe
from itsframe.drawing import INK, STYLE, render
from itsframe.explaining.figures import LOOKED

SIGNAL = "#c2183f"


@rc_context(STYLE)
def draw(evidence, start, end):
    figure = Figure((9, 2.9), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[1, 2.2])
    for number, (moment, left, right, *_) in enumerate(evidence.stretches, start=1):
        top.plot(
            [left, right], [number] * 2, color=LOOKED, linewidth=6, alpha=0.5, solid_capstyle="butt"
        )
        top.plot(moment, number, "o", color=LOOKED)
    top.set(ylabel="glimpse", yticks=range(1, number + 1), ylim=(number + 0.6, 0.4))
    top.set_title(f"Classified as {evidence.label}, p = {evidence.probability:.2f}", loc="left")
    time, value = evidence.observations.time, evidence.observations.value
    planted = (time >= start) & (time <= end)
    bottom.plot(time[~planted], value[~planted], ".", color=INK, markersize=3.5)
    bottom.plot(time[planted], value[planted], "o-", color=SIGNAL, markersize=5)
    bottom.text((start + end) / 2, 1.6, "signal", color=SIGNAL, ha="center")
    bottom.set(xlabel="time", ylabel="value", xlim=(0, 1))
    for axes in top, bottom:
        axes.axvspan(start, end, color=SIGNAL, alpha=0.08, linewidth=0)
    return figure


def main():
    run = itsframe.run(policy="rloo", epochs=35)
    start, end = (run.test.notes[f"signal_{edge}"] for edge in ("start", "end"))
    found = itsframe.explain(run.classifier, run.test).evidence
    moments = np.array([[stretch.moment for stretch in one.stretches] for one in found])
    inside = (moments >= start[:, None]) & (moments <= end[:, None])
    # The first M that is far from the first glimpse and is found by the last.
    row = np.argmax(inside[:, -1] & (abs(start - 0.5) > 0.2) & (run.test.labels == "M"))
    picture = render(draw(found[row], start[row], end[row]), ".png")
    Path(__file__).with_name("cat.png").write_bytes(picture)


if __name__ == "__main__":
    main()
