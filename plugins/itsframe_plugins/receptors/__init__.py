"""Receptors: a vector for what lies around a moment."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field

from itsframe import Kind, Options, Record, Search, Width
from itsframe_plugins.citations import CAT, MTAN, NCDE, ODE_RNN
from itsframe_plugins.transitions import Solver

Hidden = Annotated[
    int,
    Search(choices=(64, 128, 256)),
    Field(ge=1, le=8192, description="Units in the first of the two layers."),
]
Size = Annotated[int, Field(ge=1, le=8192, description="Numbers that a glimpse is reduced to.")]


class SqexpInterpOptions(Options):
    width: Annotated[Width, Search(0.05, 0.6, log=True)] = 0.2
    points: int | None = Field(
        None,
        ge=1,
        le=1000,
        description="Query times in a window. Default: one for each observation there of the "
        "busiest channel, or two for each of an average channel if that is more; from 8 to 100.",
    )
    scales: int = Field(2, ge=1, le=2, description="2 adds a coarse view, five times as wide.")
    density: Annotated[bool, Search(choices=(True, False))] = Field(
        True, description="Also see how densely each channel was observed."
    )
    alpha: float = Field(
        100.0, ge=1, le=1e8, description="Sharpness of the density kernel exp(-alpha (q - t)^2)."
    )
    learn_alpha: bool = Field(False, description="Train alpha, within a factor of 10 of its start.")
    hidden: Hidden = 128
    size: Size = 50


class SolvedOptions(Options):
    width: Annotated[Width, Search(0.2, 1.0)] = 0.8
    steps: int = Field(12, ge=1, le=1000, description="Solver steps across the window.")
    solver: Solver = "euler"
    hidden: Hidden = 64
    size: Size = 48


class AttentionOptions(Options):
    width: Annotated[Width, Search(0.2, 1.0)] = 0.7
    queries: int = Field(24, ge=1, le=1000, description="Learned queries for each channel.")
    frequencies: int = Field(12, ge=1, le=1000, description="Frequencies in the time embedding.")
    observations: int | None = Field(
        None,
        ge=2,
        le=100_000,
        description="Most observations of a channel attended to; more are thinned evenly. "
        "Default: 1.5 times the busiest channel's usual count in a window, from 8 to 256.",
    )
    hidden: Hidden = 128
    size: Size = 50


class PooledOptions(Options):
    width: Annotated[Width, Search(0.02, 0.3, log=True)] = 0.06
    scales: int = Field(4, ge=1, le=10, description="Windows, each three times the one before.")
    hidden: Hidden = 128
    size: Size = 50


class MatchedOptions(Options):
    templates: Annotated[int, Search(choices=(4, 8, 16, 32))] = Field(
        8, ge=1, le=1024, description="Templates at each scale."
    )
    bins: int = Field(16, ge=2, le=256, description="In a template. A window has twice as many.")
    scales: int = Field(4, ge=1, le=16, description="Most scales, each twice the one before.")


def _takes_no_imputer(chosen: Mapping[Kind, Record]) -> str | None:
    # A recipe must fill the slot, and `linear` costs nothing when it is never asked.
    if (name := chosen["imputer"].name) != "linear":
        return f"it reads the observations themselves, so --imputer {name} would have no effect."
    return None


RECORDS = [
    Record(
        "receptor",
        "sqexp_interp",
        "CAT's receptor: interpolated values and a squared-exponential density, at two scales.",
        f"{__name__}.sqexp_interp:SqexpInterp",
        SqexpInterpOptions,
        CAT,
        traits={"smooth"},
    ),
    Record(
        "receptor",
        "ode",
        "A state that follows a learned ODE across the window, and is updated at observations.",
        f"{__name__}.ode:Ode",
        SolvedOptions,
        ODE_RNN,
        traits={"follows_imputer"},
    ),
    Record(
        "receptor",
        "cde",
        "A neural differential equation, controlled by the path across the window.",
        f"{__name__}.cde:CdeReceptor",
        SolvedOptions,
        NCDE,
        traits={"follows_imputer"},
    ),
    Record(
        "receptor",
        "attention",
        "Attention over the window's observations, through a learned embedding of time.",
        f"{__name__}.attention:Attention",
        AttentionOptions,
        MTAN,
        traits={"smooth"},
        objection=_takes_no_imputer,
    ),
    Record(
        "receptor",
        "pooled",
        "Each channel's count, mean, extremes, and first and last value, at several scales.",
        f"{__name__}.pooled:Pooled",
        PooledOptions,
        objection=_takes_no_imputer,
    ),
    Record(
        "receptor",
        "matched",
        "Learned matched filters, slid over the raw observations at several scales.",
        f"{__name__}.matched:Matched",
        MatchedOptions,
        objection=_takes_no_imputer,
    ),
]
