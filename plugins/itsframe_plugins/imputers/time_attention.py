"""Multi-time attention, as products with no (queries, times, channels) array."""

from functools import partial
from typing import final

import torch
from jaxtyping import Float
from torch import Tensor, nn

from itsframe import Batch, Imputer, Profile, Schedule, Timeline
from itsframe_plugins.imputers import TimeAttentionOptions
from itsframe_plugins.products import affine_map

LOWEST_SCORE = -50.0  # below a query's best; it keeps every channel's softmax from underflowing
FIRST_GAIN = 1.5
SPARSE = 64  # (time, channel) cells for each observation


@final
class TimeAttention(Imputer):
    def __init__(self, options: TimeAttentionOptions, profile: Profile) -> None:
        super().__init__(options, profile)
        self.size, self.heads, width = options.size, options.heads, options.embedding
        self.schedule = Schedule(options.times, at_observations=True)
        total = sum(profile.mean_counts)
        self.is_sparse = len(profile.channels) * min(options.times, total) > SPARSE * total
        # With these first weights a query attends to the few observations around it. From torch's
        # usual ones attention is flat, and takes many epochs to find any detail.
        frequency = torch.randn(width) * profile.resolution(1, 8, 200) / 4
        self.frequency = nn.Parameter(torch.cat([torch.ones(1), frequency[1:]]))
        self.phase = nn.Parameter(torch.cat([torch.zeros(1), 2 * torch.pi * torch.rand(width - 1)]))
        self.query = nn.Parameter(FIRST_GAIN * torch.eye(width))
        self.key = nn.Parameter(FIRST_GAIN * torch.eye(width))
        self.output = nn.Linear(self.heads * 2 * len(profile.channels), self.size)

    def forward(self, batch: Batch, times: Tensor) -> Tensor:
        observed = self.schedule(batch)
        queries, keys = self._embed(times, self.query), self._embed(observed.time, self.key)
        scores = torch.bmm(queries * queries.shape[-1] ** -0.5, keys.mT)
        # In place, as this is by far the largest array. A softmax has no slope in the shift.
        scores.detach().sub_(scores.detach().amax(-1, keepdim=True))
        weights = torch.threshold_(scores, LOWEST_SCORE, LOWEST_SCORE).exp()
        weights = weights.unflatten(0, (-1, self.heads)).flatten(1, 2)
        sums, masses = (_by_observation if self.is_sparse else _by_cell)(weights, observed)
        # Attention over a channel's mask is 1, or 0 if it is empty.
        present = masses.detach().sign()
        attended = torch.cat([sums / (masses + (1 - present)), present], dim=2)
        return self.output(attended.unflatten(1, (self.heads, -1)).transpose(1, 2).flatten(2))

    def _embed(
        self, times: Float[Tensor, "batch times"], projection: Tensor
    ) -> Float[Tensor, "batch_heads times _"]:
        angles = torch.addcmul(self.phase, times.reshape(-1, 1), self.frequency)
        # The first feature is linear in time, and the rest are periodic.
        linear = torch.addcmul(self.phase[:1], times.reshape(-1, 1), self.frequency[:1])
        features = angles.sin()
        features[:, :1] = linear
        embedded = affine_map(features, projection, projection.new_zeros(len(projection)))
        return embedded.view(*times.shape, self.heads, -1).transpose(1, 2).flatten(0, 1)


def _by_cell(weights: Float[Tensor, "batch queries times"], observed: Timeline) -> list[Tensor]:
    """Each channel's weighted sum of its values, and of its mask."""
    return list((weights @ observed.table(_values_and_mask)).chunk(2, dim=2))


def _by_observation(
    weights: Float[Tensor, "batch queries times"], observed: Timeline
) -> list[Tensor]:
    """The same, at no cost for the empty cells."""
    batch, rows = observed.batch, weights.mT.flatten(0, 1).contiguous()
    segment, seen = batch.once(Batch.flat)
    row, counts = observed.steps_of(seen), batch.count().flatten()
    cell = segment * rows.shape[0] + row
    share = 1 / (torch.searchsorted(cell, cell, right=True) - torch.searchsorted(cell, cell))
    add_up = partial(nn.functional.embedding_bag, row, rows, counts.cumsum(0) - counts, mode="sum")
    sums = (add_up(per_sample_weights=each) for each in (share * seen.value, share))
    return [each.view(len(batch), batch.channels, -1).mT for each in sums]


def _values_and_mask(timeline: Timeline) -> Tensor:
    return torch.cat([timeline.sampling.mean, timeline.sampling.mask], dim=2)
