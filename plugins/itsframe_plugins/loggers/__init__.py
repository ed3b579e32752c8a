"""Loggers: listeners to the event hook that a run can choose."""

from pathlib import Path

from pydantic import Field

from itsframe import Options, Record


class TensorBoardOptions(Options):
    folder: Path | None = Field(
        None, description="Where to write. Default: tensorboard, inside the run's folder."
    )


RECORDS = [
    Record(
        "logger",
        "tensorboard",
        "Each loss term and validation score by epoch, and the test scores, for TensorBoard.",
        f"{__name__}.tensorboard:TensorBoard",
        TensorBoardOptions,
        extra="tensorboard",
    ),
]
