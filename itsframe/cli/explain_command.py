"""`itsframe explain`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from itsframe.cli.applying import DEVICE, FILES, RUN_DIR, SHARED, Output, require, tell
from itsframe.cli.flags import Command, Flag, command
from itsframe.config import DATA
from itsframe.errors import UsageError

HELP = "Show where in each series a model looked. With no files, it takes the run's test series."
MOST_SERIES = {".png": 4, ".pdf": 4, ".svg": 4, ".html": 20, ".csv": None}
FLAGS = [
    Flag(
        "id",
        list[str],
        "A series to explain. Repeatable. Default: the first few, or in a table all.",
    ),
    Flag("limit", int, "The most series to explain."),
    Flag("out", Path, "A PNG, PDF, SVG, HTML or CSV file to write. Default: CSV on stdout."),
]


def build(tokens: list[str]) -> Command:
    return command([RUN_DIR, FILES, *FLAGS, DEVICE, *SHARED], _explain, HELP)


def _explain(typed: dict[str, Any]) -> None:
    require(typed, "explain RUN_DIR [DATA]", "run_dir")
    output = Output(typed, "out", tuple(MOST_SERIES))
    suffix = output.suffix or ".csv"
    limit = typed.get("limit", MOST_SERIES[suffix])
    if limit is not None and limit < 1:
        raise UsageError("--limit must be 1 or more.")
    if DATA in typed and "files" not in typed:
        raise UsageError("--labels and --data.* describe files, but none are given.")

    from itsframe.explaining.explain import Explanations, choose
    from itsframe.harness.folder import load
    from itsframe.harness.sourcing import tested

    with redirect_stdout(sys.stderr):  # whatever a plugin prints must not spoil the CSV
        classifier = load(typed["run_dir"], typed.get("device", "auto"))
        if "files" in typed:
            reading = classifier.reading(typed["files"], **typed.get(DATA, {}))
            series, clock = reading.series, reading.clock
            tell(reading.notes)
        else:
            series, clock = tested(typed["run_dir"].expanduser())
        chosen = choose(series, typed.get("id"))
        if limit is not None and len(chosen) > limit:
            tell([f"Explaining the first {limit} of {len(chosen):,} series. See --id and --limit."])
        content = Explanations.of(classifier, chosen.take(slice(limit)), clock).render(suffix)
    output.write(content)
