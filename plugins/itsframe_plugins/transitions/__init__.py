"""Transitions: the state that a model carries from step to step."""

from typing import Annotated, Literal

from pydantic import Field

from itsframe import Options, Record, Search
from itsframe_plugins.citations import GRU_D, NCDE, ODE_RNN

Size = Annotated[
    int, Search(choices=(32, 64, 128)), Field(ge=1, le=8192, description="Units in the state.")
]
Mask = Annotated[bool, Field(description="Also read which channels were observed in the step.")]
# Fixed steps only: an adaptive solver makes a prediction depend on its batch mates.
Solver = Annotated[Literal["euler", "midpoint", "rk4"], Field(description="The ODE method.")]


class RecurrentOptions(Options):
    size: Size = 64
    mask: Mask = False
    since: bool = Field(False, description="Also read the time since each channel was last seen.")


class MaskedOptions(RecurrentOptions):
    mask: Mask = True


class SolverOptions(Options):
    hidden: int = Field(64, ge=1, le=8192, description="Hidden units of the vector field.")
    solver: Solver = "midpoint"
    substeps: int = Field(1, ge=1, le=100, description="Solver steps within each step.")


class OdeGruOptions(MaskedOptions, SolverOptions):
    pass


class CdeOptions(SolverOptions):
    size: Size = 32


RECORDS = [
    Record(
        "transition",
        "gru",
        "A gated recurrent unit.",
        f"{__name__}.gru:Gru",
        RecurrentOptions,
        "Cho et al. 2014.",
    ),
    Record(
        "transition",
        "lstm",
        "A long short-term memory.",
        f"{__name__}.lstm:Lstm",
        RecurrentOptions,
        "Hochreiter and Schmidhuber 1997.",
    ),
    Record(
        "transition",
        "gru_decay",
        "A GRU whose state fades while channels go unobserved.",
        f"{__name__}.gru_decay:GruDecay",
        MaskedOptions,
        GRU_D,
    ),
    Record(
        "transition",
        "ode_gru",
        "A GRU whose state follows a learned ODE between steps.",
        f"{__name__}.ode_gru:OdeGru",
        OdeGruOptions,
        ODE_RNN,
    ),
    Record(
        "transition",
        "cde",
        "A neural differential equation, controlled by the path of time, counts and features.",
        f"{__name__}.cde:Cde",
        CdeOptions,
        NCDE,
    ),
    Record(
        "transition",
        "strongest",
        "Keeps each feature's soft maximum over the steps, and when it came.",
        f"{__name__}.strongest:Strongest",
    ),
]
