"""Multi-time attention, as products with no (queries, times, channels) array."""

from functools import partial
from itertools import repeat
from typing import Any, TypeAlias, final

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from itsframe import Batch, Imputer, Profile, Schedule, Timeline
from itsframe_plugins.imputers import TimeAttentionOptions
from itsframe_plugins.layers import LOG2_E
from itsframe_plugins.products import affine_map

# A score counts as at most 50 below its query's best, so that no channel's softmax underflows.
LOWEST_POWER = -50 * LOG2_E
FIRST_GAIN = 1.5
SPARSE = 64  # (time, channel) cells for each observation
CPU_CELLS = 2**19  # of the weights that are worked out at once, to stay in the processor's cache

Keys: TypeAlias = Float[Tensor, "batch times width"]
Probes: TypeAlias = Float[Tensor, "#batch width heads_queries"]
"""Each head's queries in turn. A product with a key is a score in base 2."""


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
        keys, probes = self._embed(observed.time), self._probes(times)
        sums, masses = (_by_observation if self.is_sparse else _by_cell)(keys, probes, observed)
        # Attention over a channel's mask is 1, or 0 if it is empty.
        present = masses.detach().sign()
        attended = torch.cat([sums / (masses + (1 - present)), present], dim=2)
        return self.output(attended.unflatten(1, (self.heads, -1)).transpose(1, 2).flatten(2))

    def _probes(self, times: Float[Tensor, "batch queries"]) -> Probes:
        """The queries take both projections, as on a grid they are the same for all series."""
        is_shared = times.stride(0) == 0
        queries = self._embed(times[:1] if is_shared else times) @ self.query
        by_head = (part.unflatten(-1, (self.heads, -1)) for part in (self.key, queries))
        scale = LOG2_E * (len(self.key) / self.heads) ** -0.5
        return scale * torch.einsum("whd,bqhd->bwhq", *by_head).flatten(2)

    def _embed(self, times: Float[Tensor, "batch times"]) -> Float[Tensor, "batch times width"]:
        """The first feature is linear in time, and the rest are periodic."""
        rows = times.reshape(-1, 1)
        features = affine_map(rows, self.frequency[None], self.phase).sin()
        features[:, :1] = torch.addcmul(self.phase[:1], rows, self.frequency[:1])
        return features.view(*times.shape, -1)


class _Weights(torch.autograd.Function):
    """A softmax over times, but for its divisor, in few passes over by far the largest array."""

    @staticmethod
    def forward(context: Any, scores: Tensor) -> Tensor:
        weights = (scores - scores.amax(dim=1, keepdim=True)).clamp_(min=LOWEST_POWER).exp2_()
        context.save_for_backward(weights)
        return weights

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> Tensor:
        """The divisor leaves no slope in the shift. The floor is taken to stand still."""
        (weights,) = context.saved_tensors
        slopes = torch.threshold(weights, 1.001 * 2**LOWEST_POWER, 0)
        return torch.addcmul(slopes.new_zeros(()), slopes, gradient, value=1 / LOG2_E, out=slopes)


def _weights(keys: Keys, probes: Probes) -> Float[Tensor, "batch times heads_queries"]:
    if len(probes) > 1:
        return _Weights.apply(torch.bmm(keys, probes))
    return _Weights.apply(affine_map(keys.flatten(0, 1), probes[0]).unflatten(0, keys.shape[:2]))


def _by_cell(keys: Keys, probes: Probes, observed: Timeline) -> list[Tensor]:
    """Each channel's weighted sum of its values, and of its mask."""
    cells = observed.table(_values_and_mask).mT
    series = max(CPU_CELLS // (keys.shape[1] * probes.shape[2]), 1) if keys.is_cpu else len(keys)
    own_probes = probes.split(series) if len(probes) > 1 else repeat(probes)
    parts = zip(cells.split(series), keys.split(series), own_probes, strict=False)
    sums = torch.cat([some @ _weights(*pair) for some, *pair in parts])
    return list(sums.mT.chunk(2, dim=2))


def _by_observation(keys: Keys, probes: Probes, observed: Timeline) -> list[Tensor]:
    """The same, at no cost for the empty cells."""
    batch, rows = observed.batch, _weights(keys, probes).flatten(0, 1)
    segment, seen = batch.once(Batch.flat)
    row, counts = observed.steps_of(seen), batch.count().flatten()
    cell = segment * rows.shape[0] + row
    share = 1 / (torch.searchsorted(cell, cell, right=True) - torch.searchsorted(cell, cell))
    add_up = partial(nn.functional.embedding_bag, row, rows, counts.cumsum(0) - counts, mode="sum")
    sums = (add_up(per_sample_weights=each) for each in (share * seen.value, share))
    return [each.view(len(batch), batch.channels, -1).mT for each in sums]


def _values_and_mask(timeline: Timeline) -> Tensor:
    return torch.cat([timeline.sampling.mean, timeline.sampling.mask], dim=2)
