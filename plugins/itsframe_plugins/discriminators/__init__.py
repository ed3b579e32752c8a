"""Discriminators: class logits from the final state and the static covariates."""

from pydantic import Field

from itsframe import Options, Record


class MlpOptions(Options):
    hidden: int = Field(64, ge=1, le=8192, description="Units in the hidden layer.")


RECORDS = [
    Record("discriminator", "linear", "One linear layer.", f"{__name__}.linear:Linear"),
    Record("discriminator", "mlp", "Two layers, with a ReLU.", f"{__name__}.mlp:Mlp", MlpOptions),
]
