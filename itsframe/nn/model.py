"""The interface of a whole model: all that the trainer knows."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from jaxtyping import Float
from torch import Tensor, nn

from itsframe.config import Config
from itsframe.data.profile import Profile
from itsframe.nn.batch import Batch
from itsframe.nn.component import Component, Losses
from itsframe.records import Kind


class Parts:
    """Builds whichever plugin the user chose for a slot."""

    def __init__(self, config: Config, profile: Profile) -> None:
        self._choices, self._profile = config.choices, profile

    def build(self, kind: Kind, *arguments: Any) -> Any:
        return self._choices[kind].build(self._profile, *arguments)


class Model(Component, ABC):
    """A model with no parameters skips gradient descent, and does all its work in `fit`."""

    plugin_kind = "model"

    def __init__(self, options: Any, profile: Profile, parts: Parts) -> None:
        super().__init__(options, profile)

    @abstractmethod
    def forward(self, batch: Batch) -> Float[Tensor, "batch classes"]:
        """Class logits. Unless `self.training`, each row depends on its own series alone."""

    def losses(self, batch: Batch) -> Iterator[Losses]:
        """One loss for each optimiser step. The step is taken before the next is asked for."""
        yield {"classification": nn.functional.cross_entropy(self(batch), batch.labels)}


def build_model(config: Config, profile: Profile) -> Model:
    parts = Parts(config, profile)
    return parts.build("model", parts)
