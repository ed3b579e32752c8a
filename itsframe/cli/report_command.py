"""`itsframe report`."""

from pathlib import Path
from typing import Any, Literal

from itsframe.cli.applying import FORCE, Output, require
from itsframe.cli.flags import PLUGIN_FILES, Command, Flag, command
from itsframe.errors import printable
from itsframe.settings import Metric

HELP = "Rank the results in some folders, from bench or from single runs."
FORMATS = {".txt": "table", ".md": "markdown", ".csv": "csv", ".tex": "latex", ".html": "html"}
FLAGS = [
    Flag("folders", list[Path], "Folders of results.", positional=True),
    Flag("out", Path, f"A file to write: {', '.join(FORMATS)}. Default: stdout."),
    Flag(
        "format",
        Literal["table", "markdown", "csv", "latex", "html"],
        "Default: by --out, or table.",
    ),
    Flag("metric", Metric, "Default: the suite's for each data set, or accuracy."),
    Flag("split", Literal["test", "validation"], "Whose scores to rank.", default="test"),
    Flag("reference", str, "The model that others are compared with. Default: the suite's."),
    Flag("figures", Path, "A folder in which to also save each figure, as PDF and PNG."),
    FORCE,
    PLUGIN_FILES,
]


def build(tokens: list[str]) -> Command:
    return command(FLAGS, _report, HELP)


def _report(typed: dict[str, Any]) -> None:
    require(typed, "report DIR...", "folders")
    output = Output(typed, "out", () if "format" in typed else tuple(FORMATS))
    form = typed.get("format") or FORMATS[output.suffix or ".txt"]

    from itsframe.report import tables
    from itsframe.report.collecting import collect
    from itsframe.report.ranking import Leaderboard

    found = collect(typed["folders"])
    board = Leaderboard.of(
        found, typed.get("metric"), typed.get("reference"), typed.get("split", "test")
    )
    if form == "html":
        from itsframe.report.page import html

        text = html(board)
    else:
        text = (
            printable(tables.terminal(board)) if form == "table" else getattr(tables, form)(board)
        )
    if "figures" in typed:
        from itsframe.drawing import render
        from itsframe.report.figures import figures

        for name, (_, figure) in figures(board).items():
            for suffix in ".pdf", ".png":
                file = Output(typed | {"file": typed["figures"] / f"{name}{suffix}"}, "file")
                file.write(render(figure, suffix))
    output.write(text.encode())
