"""Methods of `itsframe interactions`: which channels help to predict which."""

from pydantic import Field

from itsframe import Options, Record

TANK = "Tank, Covert, Foti, Shojaie and Fox 2021."


class PathOptions(Options):
    penalties: int = Field(8, ge=2, le=1000, description="Penalties tried, from the lightest up.")
    steps: int = Field(100, ge=1, le=10**6, description="Gradient steps at each penalty.")


class VarOptions(PathOptions):
    lags: int = Field(3, ge=1, le=50, description="The most steps back that a link may reach.")


class NetworkOptions(VarOptions):
    hidden: int = Field(16, ge=1, le=256, description="Hidden units of each target's network.")


class ClstmOptions(VarOptions):
    hidden: int = Field(8, ge=1, le=256, description="Units of each target's LSTM.")


class OivaeOptions(PathOptions):
    factors: int = Field(16, ge=1, le=256, description="Most latent factors.")
    hidden: int = Field(8, ge=1, le=256, description="Hidden units of each channel's decoder.")


RECORDS = [
    Record(
        "method",
        "auto",
        "var, or cmlp if that predicts held-out steps clearly better.",
        f"{__name__}.auto:Auto",
        NetworkOptions,
    ),
    Record(
        "method",
        "var",
        "Linear Granger causality: a vector autoregression under a hierarchical group lasso.",
        f"{__name__}.var:Var",
        VarOptions,
        f"Nicholson, Wilms, Bien and Matteson 2020. {TANK}",
    ),
    Record(
        "method",
        "cmlp",
        "Non-linear Granger causality: a small network for each target, with sparse inputs.",
        f"{__name__}.cmlp:Cmlp",
        NetworkOptions,
        TANK,
    ),
    Record(
        "method",
        "clstm",
        "cmlp with an LSTM for each target, which selects sources but not lags.",
        f"{__name__}.clstm:Clstm",
        ClstmOptions,
        TANK,
    ),
    Record(
        "method",
        "oivae",
        "Links within one step: channels that share a latent factor of a sparse autoencoder.",
        f"{__name__}.oivae:Oivae",
        OivaeOptions,
        "Ainsworth, Foti, Lee and Fox 2018.",
    ),
]
