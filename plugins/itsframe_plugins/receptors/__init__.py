"""Receptors: a vector for what lies around a moment."""

from pydantic import Field

from itsframe import Options, Record
from itsframe_plugins.citations import CAT


class SqexpInterpOptions(Options):
    width: float = Field(
        0.2, ge=1e-4, le=1, description="The fine window, as a fraction of the span."
    )
    points: int | None = Field(
        None,
        ge=1,
        le=1000,
        description="Query times in a window. Default: one for each observation there of the "
        "busiest channel, or two for each of an average channel if that is more; from 8 to 100.",
    )
    scales: int = Field(2, ge=1, le=2, description="2 adds a coarse view, five times as wide.")
    density: bool = Field(True, description="Also see how densely each channel was observed.")
    alpha: float = Field(
        100.0, ge=1, le=1e8, description="Sharpness of the density kernel exp(-alpha (q - t)^2)."
    )
    learn_alpha: bool = Field(False, description="Train alpha, within a factor of 10 of its start.")
    hidden: int = Field(128, ge=1, le=8192, description="Units in the first of the two layers.")
    size: int = Field(50, ge=1, le=8192, description="Numbers that a glimpse is reduced to.")


RECORDS = [
    Record(
        "receptor",
        "sqexp_interp",
        "CAT's receptor: interpolated values and a squared-exponential density, at two scales.",
        f"{__name__}.sqexp_interp:SqexpInterp",
        SqexpInterpOptions,
        CAT,
    ),
]
