"""The settings of `itsframe interactions`, free of torch."""

from typing import Annotated

from pydantic import Field

from itsframe.records import Options
from itsframe.settings import Settings

DEFAULT_METHOD = "auto"
Shared = Settings.model_fields


class InteractionOptions(Options):
    step: float | None = Field(
        None,
        gt=0,
        description="Time between steps, in the data's units, which for dates are seconds. "
        "Default: the lower quartile of the gaps within a channel.",
    )
    per_class: bool = Field(False, description="Score each class's series apart.")
    seed: Annotated[int, Shared["seed"]] = Field(0, description="Seeds the weights and batches.")
    device: Annotated[str, Shared["device"]] = "auto"
    threads: Annotated[int, Shared["threads"]] = 1
