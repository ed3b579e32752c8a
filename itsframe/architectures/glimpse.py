"""Look at a few chosen moments of a series, then classify it."""

from collections.abc import Iterator
from functools import partial
from typing import final

import torch
from jaxtyping import Float
from torch import Tensor

from itsframe.data.profile import Profile
from itsframe.model_options import GlimpseOptions
from itsframe.nn.batch import Batch
from itsframe.nn.component import Losses
from itsframe.nn.interfaces import Discriminator, Policy, Receptor, Rollout, Transition
from itsframe.nn.model import Model, Parts
from itsframe.nn.timeline import Sampling, Step, Timeline


@final
class Glimpse(Model):
    def __init__(self, options: GlimpseOptions, profile: Profile, parts: Parts) -> None:
        super().__init__(options, profile, parts)
        self.glimpses = options.moments + 1
        self.receptor: Receptor = parts.build("receptor", parts.build("imputer"))
        self.transition: Transition = parts.build("transition", self.receptor.size + 1)
        self.policy: Policy = parts.build("policy", self.transition.size, self.glimpses)
        features = self.transition.size + self.policy.context_size + profile.covariates
        self.discriminator: Discriminator = parts.build("discriminator", features)

    def forward(self, batch: Batch) -> Float[Tensor, "batch classes"]:
        return self.roll(batch).logits

    def losses(self, batch: Batch) -> Iterator[Losses]:
        return self.policy.losses(batch, self.roll)

    def roll(self, batch: Batch, moments: Float[Tensor, "glimpses batch"] | None = None) -> Rollout:
        policy, receptor, transition = self.policy, self.receptor, self.transition
        context = policy.survey(batch)
        state = transition.initial(batch)
        seen = transition.read(state)
        chosen, states = [], []
        for glimpse in range(self.glimpses):
            choice = policy(batch, glimpse, seen, context) if moments is None else moments[glimpse]
            # A diverged policy must end in a loss that names it, not in an index out of range.
            moment = choice.nan_to_num().clamp(0, 1)
            features = torch.cat([receptor(batch, moment), moment.unsqueeze(1)], dim=1)
            state = transition(state, Step(features, moment, partial(self._sample, batch, moment)))
            seen = transition.read(state)
            chosen.append(choice)
            states.append(seen)
        evidence = [part for part in (seen, context, batch.covariates) if part is not None]
        logits = self.discriminator(torch.cat(evidence, dim=1))
        return Rollout(torch.stack(chosen), torch.stack(states), context, logits, batch)

    def _sample(self, batch: Batch, moment: Tensor) -> Sampling:
        """A glimpse's step covers the receptor's window."""
        reach = self.receptor.width / 2
        edges = torch.stack([moment - reach, moment + reach], dim=1).detach()
        return Timeline(batch, edges).sampling_at(1)
