"""Policies: where to look next, and how that choice is trained."""

from pydantic import Field

from itsframe import Options, Record
from itsframe_plugins.citations import CAT


class ReinforceOptions(Options):
    spread: float = Field(
        0.05, gt=0, le=1, description="Standard deviation of a moment, as a fraction of the span."
    )
    hidden: int = Field(32, ge=1, le=8192, description="Hidden units of the policy and baseline.")
    weight: float = Field(0.5, ge=0, description="The policy loss's weight beside cross-entropy.")
    baseline: bool = Field(True, description="Subtract a learned estimate of the reward.")


RECORDS = [
    Record(
        "policy",
        "reinforce",
        "CAT's moment network, trained by REINFORCE with a learned baseline.",
        f"{__name__}.reinforce:Reinforce",
        ReinforceOptions,
        f"Williams 1992. {CAT}",
    ),
    Record(
        "policy",
        "random",
        "Uniform moments in training, and one saved set of them in prediction.",
        f"{__name__}.random:RandomMoments",
    ),
]
