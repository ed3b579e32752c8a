"""Discriminators: class logits from the final state and the static covariates."""

from typing import Annotated

from pydantic import Field

from itsframe import Options, Record, Search


class MlpOptions(Options):
    hidden: Annotated[int, Search(choices=(32, 64, 128))] = Field(
        64, ge=1, le=8192, description="Units in the hidden layer."
    )


RECORDS = [
    Record("discriminator", "linear", "One linear layer.", f"{__name__}.linear:Linear"),
    Record("discriminator", "mlp", "Two layers, with a ReLU.", f"{__name__}.mlp:Mlp", MlpOptions),
]
