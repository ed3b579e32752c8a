"""Data sets, each with its published protocol."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from itsframe import Options, Record
from itsframe_plugins.citations import CAT

DataSeed = Annotated[int, Field(ge=0, description="Seeds the data; --seed seeds only its split.")]
NEEDLE_CHANNELS = 20
SETS = r"^[abc](,[abc])*$"


class GeneratedOptions(Options):
    series: int = Field(5000, ge=10, le=10**6, description="Series; a fifth are for testing.")
    length: int = Field(500, ge=3, le=10**7, description="Observations in each series.")
    seed: DataSeed = 0

    @model_validator(mode="after")
    def fits_in_memory(self) -> Self:
        if self.series * self.length > 10**8:
            raise ValueError("series times length may be at most 100 million")
        return self


class MpiOptions(GeneratedOptions):
    signal_width: float = Field(0.06, gt=0, lt=1, description="The signal's share of the timeline.")
    jitter: float = Field(0.0, ge=0, description="Spread of noise on the signal's three values.")


class NeedlesOptions(GeneratedOptions):
    series: int = Field(2000, ge=10, le=10**6, description="Series; a fifth are for testing.")
    length: int = Field(2000, ge=8, le=10**7, description="Observations in each series.")
    kind: Literal["shape", "burst", "channel", "order"] = Field(
        "shape",
        description="The label is: which of two shapes is there; whether the sampling has a burst; "
        "which shape is in one channel of twenty; or which shape comes first.",
    )
    width: int = Field(24, ge=4, description="Observations in an event.")
    strength: float = Field(
        1.5,
        gt=0,
        description="A shape's root mean square, against the noise's 1; or a fifth of the factor "
        "by which a burst is faster.",
    )

    @model_validator(mode="after")
    def has_room(self) -> Self:
        least = self.width * {"channel": NEEDLE_CHANNELS, "order": 2}.get(self.kind, 1)
        if self.length < least:
            raise ValueError(f"length must be at least {least} for events of this kind and width")
        return self


class UwaveOptions(Options):
    keep: float = Field(0.1, gt=0, le=1, description="Share of each series' points that is kept.")
    seed: DataSeed = 0


class ExtraSensoryOptions(Options):
    activity: Literal["walking", "running", "lying_down", "sleeping"] = Field(
        "walking", description="What to detect."
    )
    seed: DataSeed = 0


class PhysionetOptions(Options):
    train: str = Field("a", pattern=SETS, description="Sets that train and validate, as in a,b.")
    test: str = Field("b", pattern=SETS, description="Sets that test.")
    split: Literal["sets", "random"] = Field(
        "sets", description="random pools the sets present, and splits them 80/10/10."
    )

    @model_validator(mode="after")
    def tests_on_unseen_sets(self) -> Self:
        if self.split == "sets" and set(self.train.split(",")) & set(self.test.split(",")):
            raise ValueError("a set cannot be in both --dataset.train and --dataset.test")
        if self.split == "random" and (self.train, self.test) != ("a", "b"):
            raise ValueError("--dataset.split random takes no --dataset.train or --dataset.test")
        return self


class UcrOptions(Options):
    name: str = Field(pattern=r"^[\w-]+$", description="The problem's name, such as PLAID.")


RECORDS = [
    Record(
        "dataset",
        "mpi",
        "Generated: a short M or Pi shape, hidden in a long noisy series.",
        f"{__name__}.mpi:Mpi",
        MpiOptions,
        CAT,
    ),
    Record(
        "dataset",
        "needles",
        "Generated: four kinds of short event, hidden in long noisy series.",
        f"{__name__}.needles:Needles",
        NeedlesOptions,
    ),
    Record(
        "dataset",
        "uwave",
        "Eight hand gestures, with a random tenth of each series' points.",
        f"{__name__}.uwave:Uwave",
        UwaveOptions,
        "Liu et al. 2009.",
    ),
    Record(
        "dataset",
        "extrasensory",
        "Detect an activity from a phone's accelerometer, sampled when it moves.",
        f"{__name__}.extrasensory:ExtraSensory",
        ExtraSensoryOptions,
        "Vaizman, Ellis and Lanckriet 2017.",
    ),
    Record(
        "dataset",
        "physionet2012",
        "Predict death in hospital from the first 48 hours of intensive care.",
        f"{__name__}.physionet2012:Physionet2012",
        PhysionetOptions,
        "Silva et al. 2012. Goldberger et al. 2000.",
    ),
    Record(
        "dataset",
        "ucr",
        "Any problem of the UCR and UEA archives, with the archive's own split.",
        f"{__name__}.ucr:Ucr",
        UcrOptions,
        "The UCR and UEA time series classification archives.",
    ),
]
