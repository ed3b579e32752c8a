"""The five kinds of component that models are made of."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar, NamedTuple, Protocol, runtime_checkable

from jaxtyping import Float
from torch import Tensor, nn
from torch.utils._pytree import tree_map

from itsframe.data.profile import Profile
from itsframe.nn.batch import Batch
from itsframe.nn.component import Component, Losses
from itsframe.nn.timeline import Step, Timeline


class Imputer(Component, ABC):
    """Features of a series at any query times."""

    plugin_kind = "imputer"
    size: int
    fixed: ClassVar[bool] = False
    """Whether the features never change once it is fitted, so that they may be tabulated."""
    interpolates: ClassVar[bool] = False
    """Whether the features are one value a channel, on a curve through its observations."""

    @abstractmethod
    def forward(
        self, batch: Batch, times: Float[Tensor, "batch queries"]
    ) -> Float[Tensor, "batch queries size"]:
        """Each series' `times` are in order."""

    def along(self, timeline: Timeline) -> Float[Tensor, "batch steps size"]:
        """The same at a timeline's times. Override it to use the timeline's stored tables."""
        return self(timeline.batch, timeline.time)


class Receptor(Component, ABC):
    """A vector for what lies around one moment of each series."""

    plugin_kind = "receptor"
    size: int
    width: float
    """The stretch around the moment that it examines closely, as a fraction of the span."""

    def __init__(self, options: Any, profile: Profile, imputer: Imputer) -> None:
        super().__init__(options, profile)
        self.imputer = imputer

    @abstractmethod
    def forward(
        self, batch: Batch, moment: Float[Tensor, " batch"]
    ) -> Float[Tensor, "batch size"]: ...


class Transition(Component, ABC):
    """Carries a state, a tensor or a tuple of them, from step to step."""

    plugin_kind = "transition"
    size: int

    def __init__(self, options: Any, profile: Profile, input_size: int) -> None:
        super().__init__(options, profile)

    @abstractmethod
    def initial(self, batch: Batch) -> Any: ...

    @abstractmethod
    def forward(self, state: Any, step: Step) -> Any: ...

    def scan(
        self, state: Any, features: Float[Tensor, "batch steps input_size"], timeline: Timeline
    ) -> Any:
        """The state after a whole timeline, untouched by padding. Override it for speed."""
        steps = timeline.steps(features)
        state = self(state, next(steps))  # the first step is never padding
        for step, active in zip(steps, timeline.active.unbind(1)[1:], strict=True):
            state = tree_map(partial(choose_rows, active), self(state, step), state)
        return state

    def read(self, state: Any) -> Float[Tensor, "batch size"]:
        """The state as the policy and the discriminator see it."""
        return state


def choose_rows(chosen: Tensor, first: Tensor, second: Tensor) -> Tensor:
    return first.where(chosen.view(-1, *[1] * (first.dim() - 1)), second)


class Rollout(NamedTuple):
    """One pass of a glimpse model over a batch."""

    moments: Tensor
    """(glimpses, batch): as the policy chose them, before they were clamped to the timeline."""
    states: Tensor
    """(glimpses, batch, size): the transition's read-out after each glimpse."""
    context: Tensor | None
    logits: Tensor
    batch: Batch

    @property
    def cross_entropy(self) -> Tensor:
        return nn.functional.cross_entropy(self.logits, self.batch.labels)

    @property
    def reward(self) -> Tensor:
        """(batch,): +1 for the right class, else -1."""
        return (self.logits.argmax(dim=1) == self.batch.labels) * 2.0 - 1.0


@runtime_checkable
class Roller(Protocol):
    def __call__(self, batch: Batch, moments: Tensor | None = None) -> Rollout:
        """Run the model, at the given (glimpses, batch) moments or else at the policy's own."""


class Policy(Component, ABC):
    """Chooses where to look next, and says how that choice is trained."""

    plugin_kind = "policy"
    context_size: int = 0

    def __init__(self, options: Any, profile: Profile, state_size: int, glimpses: int) -> None:
        super().__init__(options, profile)

    def survey(self, batch: Batch) -> Float[Tensor, "batch context_size"] | None:
        """Look at the batch once before the first glimpse. The discriminator sees this too."""
        return None

    @abstractmethod
    def forward(
        self,
        batch: Batch,
        glimpse: int,
        state: Float[Tensor, "batch state_size"],
        context: Float[Tensor, "batch context_size"] | None,
    ) -> Float[Tensor, " batch"]:
        """The moment of glimpse number `glimpse`. Unless `self.training`, it must not be random."""

    def losses(self, batch: Batch, roll: Roller) -> Iterator[Losses]:
        """The whole loss of each optimiser step that this batch is to give."""
        yield {"classification": roll(batch).cross_entropy}


class Discriminator(Component, ABC):
    """Class logits from the final state, the policy's context and the covariates, side by side."""

    plugin_kind = "discriminator"

    def __init__(self, options: Any, profile: Profile, input_size: int) -> None:
        super().__init__(options, profile)

    @abstractmethod
    def forward(
        self, features: Float[Tensor, "batch input_size"]
    ) -> Float[Tensor, "batch classes"]: ...
