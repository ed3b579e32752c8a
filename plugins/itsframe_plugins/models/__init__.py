"""Models: an architecture with a plugin in each of its slots, or a classifier of its own kind."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from itsframe import GlimpseOptions, Options, Record, Search, SweepOptions
from itsframe_plugins.citations import CAT, GRU_D, IPN, MTAN, NCDE, ODE_RNN

LIPTON = "Lipton, Kale and Wetzel 2016."


class AtObservations(SweepOptions):
    times: Literal["grid", "observations"] = Field(
        "observations", description=SweepOptions.model_fields["times"].description
    )


class CatScanOptions(GlimpseOptions):
    moments: Annotated[int, Search(0, 4)] = Field(
        2, ge=0, le=1000, description=GlimpseOptions.model_fields["moments"].description
    )
    share: float | None = Field(
        None,
        ge=0,
        le=1,
        description="The glimpses' weight against the overview's. Default: chosen on validation.",
    )
    trees: bool = Field(True, description="The overview has boosted trees.")
    shapes: bool = Field(True, description="The overview has random convolutions.")
    outline: bool = Field(True, description="The overview has a ridge on the interpolated series.")
    rhythm: bool = Field(True, description="The trees see each series' strongest periods.")

    @model_validator(mode="after")
    def has_a_learner(self) -> Self:
        if not (self.trees or self.shapes or self.outline):
            raise ValueError("the overview needs a learner. For the glimpses alone, set share to 1")
        return self


class SsmOptions(Options):
    kind: Annotated[
        Literal["hmm", "arhmm", "linear"], Search(choices=("hmm", "arhmm", "linear"))
    ] = Field(
        "arhmm", description="Hidden Markov, the same with autoregression, or linear Gaussian."
    )
    states: Annotated[int, Search(2, 8)] = Field(
        4, ge=2, le=32, description="Hidden states; or for linear, dimensions, in pairs."
    )
    steps: int = Field(300, ge=1, le=10**7, description="Langevin steps.")
    subsequences: int = Field(16, ge=1, le=4096, description="Of each class, in a step.")
    length: int = Field(32, ge=1, le=10**6, description="Observation times in a subsequence.")
    buffer: int = Field(8, ge=0, le=10**5, description="More at each end, to inform its states.")
    draws: int = Field(4, ge=1, le=1000, description="Posterior draws that a prediction averages.")


class BoostedOptions(Options):
    rounds: int = Field(2000, ge=1, description="Most boosting rounds.")
    rate: Annotated[float, Search(0.01, 0.2, log=True)] = Field(
        0.02, gt=0, description="The boosting learning rate."
    )
    leaves: Annotated[int, Search(4, 64, log=True)] = Field(
        15, ge=2, le=4096, description="Most leaves in a tree."
    )


class MiniRocketOptions(Options):
    kernels: Annotated[int, Search(2000, 40_000, log=True)] = Field(
        10_000, ge=84, le=10**6, description="Features, rounded down to 84s."
    )
    grid: int | None = Field(
        None,
        ge=9,
        le=100_000,
        description="Points of the interpolated grid. Default: twice the busiest channel's mean "
        "count, from 16 to 1000.",
    )


def glimpse(name: str, summary: str, policy: str) -> Record:
    recipe = {
        "receptor": "sqexp_interp",
        "transition": "gru",
        "policy": policy,
        "discriminator": "linear",
        "imputer": "linear",
    }
    return Record("model", name, summary, "itsframe:Glimpse", GlimpseOptions, CAT, recipe)


def sweep(
    name: str, summary: str, citation: str, options: type[Options] = SweepOptions, **recipe: Any
) -> Record:
    recipe = {"transition": "gru", "discriminator": "linear", "patience": 10} | recipe
    return Record("model", name, summary, "itsframe:Sweep", options, citation, recipe)


RECORDS = [
    glimpse(
        "cat",
        "Learns where to look in a long series, and classifies it from a few glimpses.",
        "reinforce",
    ),
    glimpse("cat_no_moment", "CAT with its glimpses at random moments.", "random"),
    Record(
        "model",
        "cat_scan",
        "Scans for short signals and glimpses at them, beside an overview of the whole series.",
        f"{__name__}.cat_scan:CatScan",
        CatScanOptions,
        recipe={
            "receptor": "matched",
            "transition": "strongest",
            "policy": "scan",
            "discriminator": "mlp",
            "imputer": "linear",
            "batch_size": 64,
            "learning_rate": 5e-3,
            "weight_decay": 3e-4,
            "averaging": 2,
            "epochs": 30,
            "patience": 5,
            "tolerance": 0.004,
        },
    ),
    sweep("gru_interp", "A GRU over a linearly interpolated grid.", CAT, imputer="linear"),
    sweep("gru_mean", "A GRU over a grid of bin means.", CAT, imputer="mean"),
    sweep(
        "gru_dt",
        "gru_mean, with the time since each channel's last observation.",
        CAT,
        imputer="mean",
        transition={"plugin": "gru", "since": True},
    ),
    sweep(
        "gru_simple",
        "gru_mean, with the mask of what was observed.",
        LIPTON,
        imputer="mean",
        transition={"plugin": "gru", "mask": True},
    ),
    sweep(
        "gru_decay",
        "gru_simple, with a state that fades between observations.",
        CAT,
        imputer="mean",
        transition="gru_decay",
    ),
    sweep(
        "gru_d",
        "A GRU in which both the inputs and the state fade between observations.",
        GRU_D,
        imputer="decay",
        transition="gru_decay",
        discriminator="mlp",
        weight_decay=1e-3,
    ),
    sweep(
        "ipn",
        "An interpolation network, then a GRU.",
        IPN,
        imputer="interp_net",
        learning_rate=3e-3,
    ),
    sweep(
        "mtan",
        "The multi-time attention encoder, then a GRU.",
        MTAN,
        imputer="time_attention",
        discriminator="mlp",
    ),
    sweep(
        "ncde",
        "A neural controlled differential equation.",
        NCDE,
        imputer="linear",
        transition="cde",
        discriminator="mlp",
        weight_decay=3e-4,
        learning_rate=3e-3,
    ),
    sweep(
        "ode_rnn",
        "A learned ODE between observations, and a GRU update at each.",
        ODE_RNN,
        AtObservations,
        imputer="mean",
        transition="ode_gru",
    ),
    Record(
        "model",
        "ssm",
        "A state-space model for each class, sampled by Langevin dynamics on subsequences.",
        f"{__name__}.ssm:Ssm",
        SsmOptions,
        "Aicher, Ma, Foti and Fox 2019.",
        traits={"no_gradient"},
    ),
    Record(
        "model",
        "boosted",
        "LightGBM on each channel's statistics over several spans.",
        f"{__name__}.boosted:Boosted",
        BoostedOptions,
        "Ke et al. 2017.",
        extra="classical",
        traits={"no_gradient"},
    ),
    Record(
        "model",
        "minirocket",
        "aeon's MiniRocket features of an interpolated grid, and a ridge classifier.",
        f"{__name__}.minirocket:MiniRocketModel",
        MiniRocketOptions,
        "Dempster, Schmidt and Webb 2021.",
        extra="classical",
        traits={"no_gradient"},
    ),
]
