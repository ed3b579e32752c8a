"""`itsframe inspect`."""

import json
from pathlib import Path
from typing import Any

from itsframe.cli.applying import FILES, SHARED, Output, print_table, require
from itsframe.cli.flags import Command, Flag, command
from itsframe.config import DATA, Layer, validate_data
from itsframe.errors import printable

HELP = "Show what is read from your files, without training."
FLAGS = [
    FILES,
    Flag("json", bool, "Print JSON, and nothing else, on stdout."),
    Flag("plot", Path, "Also draw the classes, lengths and gaps in this PNG, PDF or SVG file."),
    Flag("positive", str, "The class that --data.label-rule any looks for."),
]
MOST_ROWS = 40


def build(tokens: list[str]) -> Command:
    return command([*FLAGS, *SHARED], _inspect, HELP)


def _inspect(typed: dict[str, Any]) -> None:
    require(typed, "inspect DATA", "files")
    plot = Output(typed, "plot", (".png", ".pdf", ".svg"))
    options = validate_data(typed.get(DATA, {}))

    from itsframe.harness.inspection import describe
    from itsframe.reading.read import read_any

    reading = read_any(
        typed["files"], options, labels=options.labels, positive=typed.get("positive")
    )
    facts = describe(reading)
    if plot.suffix:
        from itsframe.drawing import render
        from itsframe.harness.inspection_figure import overview

        plot.write(render(overview(reading), plot.suffix))
    if typed.get("json"):
        print(json.dumps(facts, indent=2))
    else:
        _print(facts)


def _print(facts: Layer) -> None:
    print(
        ", ".join(
            f"{facts[key]:,} {key}" for key in ("series", "channels", "observations", "classes")
        )
    )
    print(f"{facts['unlabelled']:,} series have no label, and {facts['empty']:,} no observations.")
    style, seconds = facts["time"]["style"], facts["time"]["seconds"]
    print(f"Times: {style}{f', in units of {seconds:g} s' if seconds else ''}.\n")
    spreads = {"observations a series": "lengths", "span": "spans", "gap within a channel": "gaps"}
    print_table(
        ["", "min", "median", "max"], ([name, *_cells(facts[key])] for name, key in spreads.items())
    )
    if classes := facts["class_counts"]:
        total = sum(classes.values())
        rows = [[name, f"{count:,}", f"{count / total:.1%}"] for name, count in classes.items()]
        print_table(["class", "series", "share"], _first(rows))
    channels = sorted(facts["by_channel"].items(), key=lambda pair: -pair[1]["observations"])
    rows = [[name, f"{about['observations']:,}", *_cells(about)] for name, about in channels]
    print_table(["channel", "observations", "min", "median", "max"], _first(rows))
    if facts["static"]:
        print_table(["static covariate", "holds"], _first(list(map(list, facts["static"].items()))))
    print(printable("\n".join(facts["notes"])))


def _cells(summary: Layer | None) -> list[str]:
    return [f"{summary[key]:.6g}" if summary else "-" for key in ("min", "median", "max")]


def _first(rows: list[list[str]]) -> list[list[str]]:
    more = len(rows) - MOST_ROWS
    return rows if more <= 0 else [*rows[:MOST_ROWS], [f"and {more:,} more, which --json gives"]]
