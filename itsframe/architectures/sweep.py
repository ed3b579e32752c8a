"""Read a series from start to end, then classify it."""

from collections.abc import Iterator
from functools import partial
from typing import Any, final

import torch
from jaxtyping import Float
from torch import Tensor
from torch.utils._pytree import tree_map

from itsframe.architectures.truncation import Recurrence, Truncation
from itsframe.data.profile import Profile
from itsframe.model_options import MOST_STEPS, SweepOptions
from itsframe.nn.batch import Batch
from itsframe.nn.component import Losses
from itsframe.nn.interfaces import Discriminator, Imputer, Transition, choose_rows
from itsframe.nn.model import Model, Parts
from itsframe.nn.timeline import Schedule, Timeline, Window

MOST_GRID_STEPS, MOST_OBSERVATION_STEPS = 200, 500  # by default, unless truncated


@final
class Sweep(Model):
    def __init__(self, options: SweepOptions, profile: Profile, parts: Parts) -> None:
        super().__init__(options, profile, parts)
        self.truncation = Truncation(parts.settings) if parts.settings.truncation else None
        at_observations = options.times == "observations"
        most = MOST_OBSERVATION_STEPS if at_observations else MOST_GRID_STEPS
        most = MOST_STEPS if self.truncation else most
        usual = most if at_observations else profile.resolution(1, 8, most)
        self.schedule = Schedule(options.grid or usual, at_observations)
        self.imputer: Imputer = parts.build("imputer")
        self.transition: Transition = parts.build("transition", self.imputer.size)
        features = self.transition.size + profile.covariates
        self.discriminator: Discriminator = parts.build("discriminator", features)

    def forward(self, batch: Batch) -> Float[Tensor, "batch classes"]:
        if self.truncation:
            return self.truncation(self.recurrence(batch))
        imputer, transition, timeline = self.imputer, self.transition, self.schedule(batch)
        features = timeline.table(imputer.along) if imputer.fixed else imputer.along(timeline)
        return self._classify(batch, transition.scan(transition.initial(batch), features, timeline))

    def losses(self, batch: Batch) -> Iterator[Losses]:
        if self.truncation:
            return self.truncation.losses(self.recurrence(batch))
        return super().losses(batch)

    def end_epoch(self) -> None:
        if self.truncation:
            self.truncation.epoch_reach = None

    def recurrence(self, batch: Batch) -> Recurrence:
        timeline, weights = (
            self.schedule(batch),
            [*self.imputer.parameters(), *self.transition.parameters()],
        )
        return Recurrence(
            timeline,
            partial(self.transition.initial, batch),
            partial(self._advance, timeline),
            partial(self._classify, batch),
            [weight for weight in weights if weight.requires_grad],
        )

    def _advance(self, timeline: Timeline, state: Any, start: int, stop: int) -> Any:
        """Unless it has a table, the imputer sees these steps alone."""
        window = Window(timeline, start, stop)
        features = window.stored_table(self.imputer.along) if self.imputer.fixed else None
        if features is None:
            features = window.table(self.imputer.along)
        moved = self.transition.scan(state, features, window)
        if not start or not timeline.may_be_padded:
            return moved
        return tree_map(partial(_unless_ended, timeline.active[:, start]), moved, state)

    def _classify(self, batch: Batch, state: Any) -> Tensor:
        return self.discriminator(torch.cat([self.transition.read(state), batch.covariates], dim=1))


def _unless_ended(active: Tensor, moved: Tensor, state: Tensor | None) -> Tensor:
    return moved if state is None else choose_rows(active, moved, state)
