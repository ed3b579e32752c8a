"""`itsframe report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from itsframe.cli.applying import FORCE, Output, require
from itsframe.cli.flags import PLUGIN_FILES, Command, Flag, command, words
from itsframe.errors import UsageError, printable
from itsframe.settings import Metric

if TYPE_CHECKING:
    from itsframe.report.ranking import Leaderboard

HELP = "Rank the results in some folders or bundles, from bench or from single runs."
FORMATS = {
    ".txt": "table", ".md": "markdown", ".csv": "csv", ".tex": "latex", ".html": "html",
    ".gz": "bundle",
}  # fmt: skip
SUMMARISED = "table", "markdown", "latex"
FILTERS = "dataset", "model", "seed"
FLAGS = [
    Flag("folders", list[Path], "Folders or bundles of results.", positional=True),
    Flag(
        "out", Path, "A file: .txt, .md, .csv, .tex, .html, or a bundle, .json.gz. Default: stdout."
    ),
    Flag(
        "format",
        Literal["table", "markdown", "csv", "latex", "html"],
        "Default: by --out, or table.",
    ),
    Flag("summary", bool, "One table of every model's mean on every task."),
    *(Flag(f"{field}s", list[str], f"Only these {field}s.") for field in FILTERS),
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
    if (summary := typed.get("summary", False)) and form not in SUMMARISED:
        raise UsageError(f"--summary is for these formats: {', '.join(SUMMARISED)}.")

    from itsframe.report.collecting import bundled, collect, only
    from itsframe.report.ranking import Leaderboard

    found = collect(typed["folders"])
    for field in FILTERS:
        found = only(found, field, words(typed.get(f"{field}s")))
    board = Leaderboard.of(
        found, typed.get("metric"), typed.get("reference"), typed.get("split", "test")
    )
    content = bundled(found) if form == "bundle" else _render(board, form, summary=summary)
    if "figures" in typed:
        from itsframe.drawing import render
        from itsframe.report.figures import figures

        for name, (_, figure) in figures(board).items():
            for suffix in ".pdf", ".png":
                file = Output(typed | {"file": typed["figures"] / f"{name}{suffix}"}, "file")
                file.write(render(figure, suffix))
    output.write(content)


def _render(board: "Leaderboard", form: str, *, summary: bool) -> bytes:
    from itsframe.report import tables

    if form == "html":
        from itsframe.report.page import html

        return html(board).encode()
    if form == "csv":
        return tables.csv(board).encode()
    if form == "table":
        return printable(tables.terminal(board, summary=summary)).encode()
    return getattr(tables, form)(board, summary=summary).encode()
