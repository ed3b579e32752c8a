"""The architectures' options, kept apart so that records can name them without torch."""

from typing import Annotated, Literal

from pydantic import Field

from itsframe.records import Options, Search

MOST_STEPS = 100_000


class GlimpseOptions(Options):
    moments: Annotated[int, Search(1, 6)] = Field(
        3, ge=1, le=1000, description="Moments chosen after the first glimpse."
    )


class SweepOptions(Options):
    times: Literal["grid", "observations"] = Field(
        "grid", description="Step along an even grid, or at each time that anything was observed."
    )
    grid: int | None = Field(
        None,
        ge=2,
        le=MOST_STEPS,
        description="Steps in the grid; or the most at observations, past which neighbours merge. "
        "Default: the busiest channel's mean count, from 8 to 200; or 500. With "
        "--truncation, as many as the series needs.",
    )
