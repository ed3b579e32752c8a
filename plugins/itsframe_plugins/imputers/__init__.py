"""Imputers: features of a series at any query times."""

from typing import Annotated

from pydantic import Field, model_validator

from itsframe import Options, Record, Search
from itsframe_plugins.citations import GRU_D, IPN, MTAN


class InterpNetOptions(Options):
    held_out: float = Field(0.2, gt=0, lt=1, description="Share of observations to reconstruct.")
    weight: Annotated[float, Search(0.1, 10.0, log=True)] = Field(
        1.0, ge=0, description="The reconstruction loss's weight; 0 is off."
    )


class TimeAttentionOptions(Options):
    embedding: Annotated[int, Search(choices=(32, 64, 128))] = Field(
        64, ge=2, le=4096, description="Size of the time embedding."
    )
    heads: int = Field(1, ge=1, description="Attention heads, which share out the embedding.")
    size: int = Field(64, ge=1, le=8192, description="Features at each query time.")
    times: int = Field(
        1000, ge=2, description="Most observation times attended to, past which neighbours merge."
    )

    @model_validator(mode="after")
    def heads_share_evenly(self) -> "TimeAttentionOptions":
        if self.embedding % self.heads:
            raise ValueError("--imputer.heads must divide --imputer.embedding")
        return self


class SmoothingOptions(Options):
    steps: int = Field(60, ge=1, le=10**5, description="Gradient steps on the likelihood.")


class ClusteredOptions(SmoothingOptions):
    concentration: float = Field(1.0, gt=0, description="The prior's taste for new clusters.")
    least: float = Field(
        0.25, ge=0, lt=1, description="The least correlation with a cluster that is worth sharing."
    )


class CountsOptions(SmoothingOptions):
    accuracy: float = Field(
        0.9, gt=0, le=1, description="The prior mean of the share that a count takes in."
    )
    accuracy_weight: float = Field(
        50.0, ge=2, description="How sure that is: the sum of its Beta prior's two parameters."
    )
    covariate: str | None = Field(None, description="A channel that the log rates follow.")


RECORDS = [
    Record(
        "imputer",
        "mean",
        "The mean since the previous query, or the training mean where there is nothing.",
        f"{__name__}.mean:MeanImputer",
    ),
    Record("imputer", "locf", "The last observation, carried forward.", f"{__name__}.locf:Locf"),
    Record(
        "imputer",
        "linear",
        "Straight lines between each channel's observations.",
        f"{__name__}.linear:LinearImputer",
        traits={"smooth"},
    ),
    Record(
        "imputer",
        "spline",
        "A smooth cubic through the observations that never overshoots them.",
        f"{__name__}.spline:Spline",
        citation="Fritsch and Butland 1984.",
        traits={"smooth"},
    ),
    Record(
        "imputer",
        "decay",
        "The last observation, fading to the training mean at a learned rate.",
        f"{__name__}.decay:Decay",
        citation=GRU_D,
        traits={"smooth"},
    ),
    Record(
        "imputer",
        "interp_net",
        "Learned kernel smoothing within and across channels: trend, intensity and transients.",
        f"{__name__}.interp_net:InterpNet",
        InterpNetOptions,
        IPN,
        traits={"smooth"},
    ),
    Record(
        "imputer",
        "time_attention",
        "Attention from query times to observation times, through a learned embedding of time.",
        f"{__name__}.time_attention:TimeAttention",
        TimeAttentionOptions,
        MTAN,
        traits={"smooth"},
    ),
    Record(
        "imputer",
        "kalman",
        "A linear Gaussian smoother of each channel in continuous time: mean and variance.",
        f"{__name__}.kalman:Kalman",
        SmoothingOptions,
        "Särkkä and García-Fernández 2021.",
        traits={"smooth"},
    ),
    Record(
        "imputer",
        "clustered",
        "kalman, in which a channel borrows from a cluster of channels that move with it.",
        f"{__name__}.clustered:Clustered",
        ClusteredOptions,
        "Ren, Fox and Bruce 2017.",
        traits={"smooth"},
    ),
    Record(
        "imputer",
        "counts",
        "The drifting rate behind counts that miss some of what they count.",
        f"{__name__}.counts:Counts",
        CountsOptions,
        "Glynn and Fox 2019.",
        traits={"smooth"},
    ),
]
