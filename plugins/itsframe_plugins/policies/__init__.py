"""Policies: where to look next, and how that choice is trained."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field

from itsframe import Kind, Options, Record, Search
from itsframe_plugins.citations import CAT

Spread = Annotated[
    float,
    Search(0.02, 0.3, log=True),
    Field(gt=0, le=1, description="Standard deviation of a moment, as a fraction of the span."),
]
Weight = Annotated[
    float,
    Search(0.01, 3.0, log=True),
    Field(ge=0, description="The policy's weight beside cross-entropy."),
]


class NormalOptions(Options):
    spread: Spread = 0.05
    hidden: int = Field(32, ge=1, le=8192, description="Hidden units of each network.")
    weight: Weight = 0.5


class ReinforceOptions(NormalOptions):
    baseline: bool = Field(True, description="Subtract a learned estimate of the reward.")


class PathwiseOptions(NormalOptions):
    # On noisy series the gradient in the moment is mostly noise, which must not swamp the rest.
    spread: Spread = 0.25
    weight: Weight = 0.02


class RewardOptions(NormalOptions):
    reward: Literal["probability", "correct"] = Field(
        "probability", description="From -1 to +1 with the right class's probability, or just ±1."
    )


class RlooOptions(RewardOptions):
    rollouts: int = Field(4, ge=2, le=1000, description="Rollouts of each series in a step.")


class CriticOptions(RewardOptions):
    entropy: float = Field(0.01, ge=0, description="The bonus for a wide spread.")
    trace: float = Field(
        0.5, ge=0, le=1, description="GAE's lambda: 0 trusts the critic, and 1 the final reward."
    )


class PpoOptions(CriticOptions):
    updates: int = Field(2, ge=1, le=100, description="Optimiser steps on each set of moments.")
    clip: float = Field(0.2, gt=0, lt=1, description="How far a density ratio may stray from 1.")


class ScanOptions(Options):
    hidden: Annotated[int, Search(choices=(32, 64, 128))] = Field(
        32, ge=1, le=8192, description="Features of each place."
    )
    motifs: bool = Field(True, description="First search for short runs that recur in one class.")


def _needs_a_smooth_glimpse(chosen: Mapping[Kind, Record]) -> str | None:
    source = chosen["imputer" if "follows_imputer" in chosen["receptor"].traits else "receptor"]
    if "smooth" in source.traits:
        return None
    return (
        f"it follows the gradient of a glimpse in its moment, and the {source.kind} "
        f"'{source.name}' lacks the trait 'smooth'. Choose another {source.kind}, or --policy rloo."
    )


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
        "actor_critic",
        "A critic values each glimpse, and an entropy bonus keeps a learned spread wide.",
        f"{__name__}.actor_critic:ActorCritic",
        CriticOptions,
        "Mnih et al. 2016. Schulman et al. 2016.",
    ),
    Record(
        "policy",
        "rloo",
        "REINFORCE over several rollouts of a series, each against the mean of the others.",
        f"{__name__}.rloo:Rloo",
        RlooOptions,
        "Kool, van Hoof and Welling 2019.",
    ),
    Record(
        "policy",
        "ppo",
        "actor_critic, with several clipped updates on the same moments.",
        f"{__name__}.ppo:Ppo",
        PpoOptions,
        "Schulman et al. 2017.",
    ),
    Record(
        "policy",
        "pathwise",
        "No reward: the classification gradient reaches the moment through the glimpse.",
        f"{__name__}.pathwise:Pathwise",
        PathwiseOptions,
        objection=_needs_a_smooth_glimpse,
    ),
    Record(
        "policy",
        "scan",
        "Shortlists places that stand out in the raw observations, and learns to rank them.",
        f"{__name__}.scan:Scan",
        ScanOptions,
    ),
    Record(
        "policy",
        "random",
        "Uniform moments in training, and one saved set of them in prediction.",
        f"{__name__}.random:RandomMoments",
    ),
    Record("policy", "grid", "Evenly spaced moments, from first to last.", f"{__name__}.grid:Grid"),
]
