from collections.abc import Iterator
from typing import final

import torch
from jaxtyping import Float
from torch import Tensor, nn

from itsframe import Batch, Losses, Policy, Profile, Roller, Store
from itsframe_plugins.layers import TwoLayers
from itsframe_plugins.policies import ScanOptions
from itsframe_plugins.policies.motifs import Motifs
from itsframe_plugins.policies.places import BINS, POINT_SIZE, SIZE, Places, Shortlist

MOTIF_SERIES = 384
MOTIF_BONUS = 8.0
MOST_CODES = 32
DROPPED = 0.4  # of the stretches, at each training step
SHAKE = 0.15  # of a place's reach, in training
SAY = 0.2  # scales the guess that the discriminator hears, lest it neglect the glimpses


@final
class Scan(Policy):
    """A small network scores the shortlisted places, and the glimpses go to the best of them.

    The scores also weigh the places in a guess at the class, so plain gradient descent learns them.
    The context is that guess, then the moments.
    """

    options: ScanOptions
    codes: Tensor

    def __init__(
        self, options: ScanOptions, profile: Profile, state_size: int, glimpses: int
    ) -> None:
        super().__init__(options, profile, state_size, glimpses)
        hidden, channels, self.classes = options.hidden, len(profile.channels), len(profile.classes)
        self.glimpses, self.context_size = glimpses, self.classes + glimpses
        self.places, self.motifs = Places(profile), Motifs()
        codes = nn.init.orthogonal_(torch.empty(channels, min(channels, MOST_CODES)))
        self.register_buffer("codes", 3 * nn.functional.normalize(codes) * (channels > 1))
        inputs = SIZE + 2 + codes.shape[1]
        self.point_layer = nn.Linear(inputs, hidden, bias=False)
        self.stretch_layer = nn.Linear(inputs, hidden, bias=False)
        self.family_bias = nn.Parameter(torch.zeros(self.places.families, hidden))
        self.score = nn.Parameter(torch.randn(hidden) / (3 * hidden) ** 0.5)
        self.trust = nn.Parameter(torch.ones(()))
        self.guess = TwoLayers(2 * hidden, hidden, self.classes)

    def fit(self, train: Store, validation: Store | None) -> None:
        self.places.patches.fit(train)
        if self.options.motifs:
            batch = next(Batch.split(train, MOTIF_SERIES, shuffle=True))
            self.motifs.fit(self._points(self.places(batch)), batch.labels)

    def survey(self, batch: Batch) -> Tensor:
        time, channel, description = Shortlist.of(batch.table(self._describe))
        features = torch.cat([description, 2 * time[..., None] - 1, self.codes[channel]], dim=2)
        points, stretches = features.tensor_split([self.places.points], dim=1)
        hidden = torch.cat([self.point_layer(points), self.stretch_layer(stretches)], dim=1)
        hidden = hidden.add_(self.family_bias[self.places.family]).relu_()
        scores = 2 * hidden @ self.score + MOTIF_BONUS * self.trust * description[..., -1]
        if self.training:
            dropped = torch.rand_like(scores) < DROPPED * (self.places.gaps_per_bin > 1)
            scores = scores - 30 * dropped
        weight = scores.softmax(1)
        weights = torch.stack([weight, 4 * weight * _lateness(time, weight)], dim=1)
        guess = self.guess((weights @ hidden).flatten(1))
        reach = self.places.bin_widths(batch, channel) * (BINS / 2)
        return torch.cat([SAY * guess, self._best(scores.detach(), time, reach)], dim=1)

    def forward(self, batch: Batch, glimpse: int, state: Tensor, context: Tensor | None) -> Tensor:
        assert context is not None
        return context[:, self.classes + glimpse].detach()

    def losses(self, batch: Batch, roll: Roller) -> Iterator[Losses]:
        rollout = roll(batch)
        assert rollout.context is not None
        scan = nn.functional.cross_entropy(rollout.context[:, : self.classes] / SAY, batch.labels)
        yield {"classification": rollout.cross_entropy, "scan": scan}

    def _describe(self, batch: Batch) -> Float[Tensor, "batch places columns"]:
        table = self.places(batch)
        match = self.motifs(self._points(table))
        match = nn.functional.pad(match, (0, table.shape[1] - match.shape[1]))
        return torch.cat([table, match[..., None]], dim=2)

    def _points(self, table: Tensor) -> Tensor:
        return Shortlist.of(table).description[:, : self.places.points, :POINT_SIZE]

    def _best(self, scores: Tensor, time: Tensor, reach: Tensor) -> Float[Tensor, "batch glimpses"]:
        """From the highest score down, each at the middle of the good places within its reach."""
        moments = []
        for _ in range(self.glimpses):
            best = scores.argmax(1, keepdim=True)
            apart, near = (time - time.gather(1, best)).abs(), reach.gather(1, best)
            weight = (scores / 2).masked_fill(apart > near, -torch.inf).softmax(1)
            moment = (weight * time).sum(1, keepdim=True)
            if self.training:
                moment += SHAKE * near.clamp(max=1) * torch.randn_like(moment)
            moments.append(moment)
            scores = scores - 100 * (apart <= 2 * near)
        return torch.cat(moments, dim=1).clamp(0, 1)


def _lateness(time: Tensor, weight: Tensor) -> Tensor:
    """Half of: the weight that is earlier than each place, less the weight that is later."""
    order = time.argsort(dim=1, stable=True)
    before = torch.zeros_like(weight).scatter(1, order, weight.gather(1, order).cumsum(1))
    return before - weight / 2 - 0.5
