"""`itsframe predict`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from itsframe.cli.applying import DEVICE, FILES, RUN_DIR, SHARED, Output, require, tell
from itsframe.cli.flags import Command, Flag, command
from itsframe.config import DATA

HELP = "Classify new series. The files are read as those of training were."
OUT = Flag("out", Path, "A CSV file to write. Default: stdout.")


def build(tokens: list[str]) -> Command:
    return command([RUN_DIR, FILES, OUT, DEVICE, *SHARED], _predict, HELP)


def _predict(typed: dict[str, Any]) -> None:
    require(typed, "predict RUN_DIR DATA", "run_dir", "files")
    output = Output(typed, "out")

    from itsframe.harness import tables
    from itsframe.harness.folder import load

    with redirect_stdout(sys.stderr):  # whatever a plugin prints must not spoil the CSV
        classifier = load(typed["run_dir"], typed.get("device", "auto"))
        reading = classifier.reading(typed["files"], **typed.get(DATA, {}))
        series = reading.series
        tell(reading.notes)
        if (few := tables.has_few_observations(classifier, series, reading.layout)).any():
            first = series.ids[few.argmax()]
            tell(
                [f"{few.sum():,} series have few or no observations to go by, the first '{first}'."]
            )
        probabilities = classifier.predict_proba(series)
    output.write(tables.predictions(classifier, series, probabilities, reading.clock, few))
