import math
from collections.abc import Iterator
from typing import final

import torch
from jaxtyping import Float
from torch import Tensor, nn

from itsframe import Batch, Model, Parts, Profile, Segments, Store
from itsframe_plugins.chunks import in_chunks, sample_of
from itsframe_plugins.models import SsmOptions
from itsframe_plugins.statespace.events import Events
from itsframe_plugins.statespace.families import Family, Linear, Markov, Weights
from itsframe_plugins.statespace.langevin import sample

MOST_CELLS = 2**26  # observations times channels, in training


@final
class Ssm(Model):
    """Bayes' rule, over one state-space model for each class. Covariates count as unit normals."""

    options: SsmOptions
    prior: Tensor
    centres: Tensor

    def __init__(self, options: SsmOptions, profile: Profile, parts: Parts) -> None:
        super().__init__(options, profile, parts)
        classes, sizes = len(profile.classes), (options.states, len(profile.channels))
        self.family: Family = (
            Linear(*sizes)
            if options.kind == "linear"
            else Markov(*sizes, memory=options.kind == "arhmm")
        )
        self.draws = nn.Module()
        for name, weight in self.family.initial(classes).items():
            self.draws.register_buffer(name, weight[None].clone())
        self.register_buffer("prior", torch.zeros(classes))
        self.register_buffer("centres", torch.zeros(classes, profile.covariates))

    def fit(self, train: Store, validation: Store | None) -> None:
        members = nn.functional.one_hot(train.labels, len(self.prior)).float()
        self.prior = members.mean(0).log()
        self.centres = members.T @ train.covariates / (members.sum(0)[:, None] + 1)
        options, some = self.options, sample_of(train, MOST_CELLS // len(self.profile.channels), 64)
        batch = Batch(train, some.rows[some.labels.argsort(stable=True)])
        events = Events.of(batch)
        sizes = batch.labels[events.series].bincount(minlength=len(self.prior))
        shape = options.model_dump(include={"steps", "subsequences", "length", "buffer"})
        late = set(torch.linspace(1, 0.75, options.draws).mul(options.steps - 1).long().tolist())
        kept = [
            draw for n, draw in enumerate(sample(self.family, events, sizes, **shape)) if n in late
        ]
        for name in kept[0]:
            setattr(self.draws, name, torch.stack([draw[name] for draw in kept]))

    def forward(self, batch: Batch) -> Tensor:
        width = len(self.prior) * max(self.options.states, batch.channels) // 8 + 1
        return in_chunks(batch, self._classify, batch.count().sum(1) * width)

    def segments(self, batch: Batch, chosen: int) -> Segments | None:
        if not isinstance(self.family, Markov) or not len((events := self._events(batch)).time):
            return None
        latest = {name: weight[chosen, None] for name, weight in next(self._draws(events)).items()}
        state = self.family.posterior(self.family.factors(latest, events)).argmax(-1).flatten()
        state, run, lengths = state.unique_consecutive(return_inverse=True, return_counts=True)
        parts, time = self._totals(events, run, len(state)), events.time.flatten()
        without = self._logits(batch, parts.sum(1, keepdim=True) - parts)
        return Segments(time[lengths.cumsum(0) - lengths].clamp(0, 1), state, without)

    def _classify(self, batch: Batch) -> Tensor:
        events = self._events(batch)
        return self._logits(batch, self._totals(events, events.series.flatten(), len(batch)))

    def _events(self, batch: Batch) -> Events:
        """One stream, which all the classes read. A long one's sums need double precision."""
        exact = torch.float32 if batch.device.type == "mps" else torch.float64
        parts = (part.to(exact) if part.is_floating_point() else part for part in Events.of(batch))
        return Events(*(part[:, None, None] for part in parts))

    def _draws(self, events: Events) -> Iterator[Weights]:
        """The latest first."""
        stacks = dict(self.draws.named_buffers())
        for n in reversed(range(len(stacks["mean"]))):
            yield {name: stack[n].to(events.value) for name, stack in stacks.items()}

    def _totals(
        self, events: Events, part: Tensor, parts: int
    ) -> Float[Tensor, "draws parts classes"]:
        """The log likelihood of each part of the stream."""
        blank, family = events.value.new_zeros(parts, len(self.prior)), self.family
        steps = (
            family.log_likelihoods(family.factors(draw, events)) for draw in self._draws(events)
        )
        return torch.stack([blank.index_add(0, part, each[..., 0]) for each in steps])

    def _logits(self, batch: Batch, totals: Tensor) -> Tensor:
        averaged = totals.logsumexp(0) - math.log(len(totals))
        apart = (batch.covariates[:, None] - self.centres).square().sum(2)
        return (averaged.log_softmax(1) + self.prior - apart / 2).float()
