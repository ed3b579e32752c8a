"""Read a series from start to end, then classify it."""

from typing import final

import torch
from jaxtyping import Float
from torch import Tensor

from itsframe.architectures.options import SweepOptions
from itsframe.data.profile import Profile
from itsframe.nn.batch import Batch
from itsframe.nn.interfaces import Discriminator, Imputer, Transition
from itsframe.nn.model import Model, Parts
from itsframe.nn.timeline import Schedule

MOST_OBSERVATION_STEPS = 500


@final
class Sweep(Model):
    def __init__(self, options: SweepOptions, profile: Profile, parts: Parts) -> None:
        super().__init__(options, profile, parts)
        at_observations = options.times == "observations"
        usual = MOST_OBSERVATION_STEPS if at_observations else profile.resolution(1, 8, 200)
        self.schedule = Schedule(options.grid or usual, at_observations)
        self.imputer: Imputer = parts.build("imputer")
        self.transition: Transition = parts.build("transition", self.imputer.size)
        features = self.transition.size + profile.covariates
        self.discriminator: Discriminator = parts.build("discriminator", features)

    def forward(self, batch: Batch) -> Float[Tensor, "batch classes"]:
        imputer, transition, timeline = self.imputer, self.transition, self.schedule(batch)
        features = timeline.table(imputer.along) if imputer.fixed else imputer.along(timeline)
        state = transition.scan(transition.initial(batch), features, timeline)
        return self.discriminator(torch.cat([transition.read(state), batch.covariates], dim=1))
