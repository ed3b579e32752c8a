"""The interface of a whole model: all that the trainer knows."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from jaxtyping import Float
from torch import Tensor, nn

from itsframe.config import Config, flag_name
from itsframe.data.profile import Profile
from itsframe.errors import UsageError
from itsframe.lengths import LEAST_WIDTH, Length, RealWidth
from itsframe.nn.batch import Batch
from itsframe.nn.component import Component, Losses
from itsframe.records import SLOTS, Kind

ATTRIBUTES = {"imputer": ["size"], "transition": ["size"], "receptor": ["size", "width"]}


class Parts:
    """Builds whichever plugin the user chose for a slot."""

    def __init__(self, config: Config, profile: Profile) -> None:
        self.settings, self._choices, self._profile = config.settings, config.choices, profile

    def all_have(self, trait: str) -> bool:
        """Whether the model and the plugin in each of its slots do."""
        own = (choice for kind, choice in self._choices.items() if kind in ("model", *SLOTS))
        return all(trait in choice.record.traits for choice in own)

    def build(self, kind: Kind, *arguments: Any) -> Any:
        choice = self._choices[kind]
        widths = {
            k: self._fraction(kind, k, v) for k, v in choice.options if isinstance(v, RealWidth)
        }
        options = choice.options.model_copy(update=widths)
        part = replace(choice, options=options).build(self._profile, *arguments)
        for name in ATTRIBUTES.get(kind, ()):
            if not hasattr(part, name):
                raise UsageError(f"The {kind} '{choice.name}' must set `self.{name}` in __init__.")
        return part

    def _fraction(self, kind: Kind, option: str, width: str) -> float:
        """Of the training split's median span."""
        profile = self._profile
        fraction = Length.parse(width).in_units(profile.unit_seconds) / profile.time_unit
        if not LEAST_WIDTH <= fraction <= 1 + 1e-9:
            raise UsageError(
                f"{flag_name(kind, option)} {width} is {fraction:.3g} of a usual series' span, and "
                f"must be from {LEAST_WIDTH} to 1."
            )
        return min(fraction, 1.0)


class Segments(NamedTuple):
    """A series as runs of hidden states. Each lasts until the next starts."""

    starts: Tensor
    """As fractions of the span."""
    states: Tensor
    logits_without: Tensor
    """(segments, classes): what the model would say, were that segment's evidence left out."""


class Model(Component, ABC):
    """A model with no parameters skips gradient descent, and does all its work in `fit`."""

    plugin_kind = "model"

    def __init__(self, options: Any, profile: Profile, parts: Parts) -> None:
        super().__init__(options, profile)
        # Truncation takes more steps for a longer batch, and may change its reach each epoch.
        self.replayable = parts.all_have("replayable") and not parts.settings.truncation

    @abstractmethod
    def forward(self, batch: Batch) -> Float[Tensor, "batch classes"]:
        """Class logits. Unless `self.training`, each row depends on its own series alone."""

    def losses(self, batch: Batch) -> Iterator[Losses]:
        """One loss for each optimiser step. The step is taken before the next is asked for."""
        yield {"classification": nn.functional.cross_entropy(self(batch), batch.labels)}

    def segments(self, batch: Batch, chosen: int) -> Segments | None:
        """For `explain`: the one series of `batch`, as the class `chosen` divides it."""
        return None


def build_model(config: Config, profile: Profile) -> Model:
    parts = Parts(config, profile)
    return parts.build("model", parts)
