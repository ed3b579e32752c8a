"""Transitions: the state that a model carries from step to step."""

from pydantic import Field

from itsframe import Options, Record


class GruOptions(Options):
    size: int = Field(64, ge=1, le=8192, description="Units in the state.")


RECORDS = [
    Record(
        "transition",
        "gru",
        "A gated recurrent unit.",
        f"{__name__}.gru:Gru",
        GruOptions,
        "Cho et al. 2014.",
    ),
]
