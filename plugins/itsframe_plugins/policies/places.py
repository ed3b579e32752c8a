"""One pass over a series' raw observations, which shortlists the places that stand out."""

import math
from typing import NamedTuple, final

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import pad

from itsframe import Batch, Profile
from itsframe_plugins.chunks import in_chunks
from itsframe_plugins.patches import Patches, tamed

CUES = "swing", "rough", "smooth", "sparse", "dense"
MOST_SCALES = 8
MOST_PLACES, FEWEST_PLACES = 24, 2  # for each cue at each scale
NEAR = 2  # observations on each side of a point
BINS = 12  # across a stretch
POINT_SIZE = 4 * NEAR + 1
SIZE = BINS + BINS // 2 + 3


class Shortlist(NamedTuple):
    """Each is (batch, places, ...). The points come first, then the stretches."""

    time: Tensor
    channel: Tensor
    description: Tensor

    @classmethod
    def of(cls, table: Float[Tensor, "batch places columns"]) -> "Shortlist":
        return cls(table[..., 0], table[..., 1].long(), table[..., 2:])


@final
class Places(nn.Module):
    """Scale s averages runs of 2^s observations. Its places are points if s is 0, else stretches.

    Each cue has its own quota at each scale, so none need be weighed against another.
    """

    family: Tensor
    gaps_per_bin: Tensor

    def __init__(self, profile: Profile) -> None:
        super().__init__()
        self.patches = Patches(profile)
        scales = min(max(int(math.log2(max(*profile.mean_counts, 1))) - 3, 2), MOST_SCALES)
        plenty = int(sum(profile.mean_counts)) // 16
        # A faint shape is the hardest thing to shortlist, so swings keep more of their quota.
        self.quotas = [
            [
                max(
                    min(plenty >> s, MOST_PLACES >> (s // 2 if cue == "swing" else s)),
                    FEWEST_PLACES,
                )
                for cue in CUES
            ]
            for s in range(scales)
        ]
        self.points, self.families = sum(self.quotas[0]), scales * len(CUES)
        family = torch.arange(self.families).repeat_interleave(torch.tensor(self.quotas).flatten())
        self.register_buffer("family", family, persistent=False)
        self.register_buffer("gaps_per_bin", 2.0 ** (family // len(CUES)), persistent=False)

    def forward(self, batch: Batch) -> Float[Tensor, "batch places columns"]:
        return in_chunks(batch, self._shortlist, batch.count().sum(1) + 4 * len(self.family))

    def bin_widths(self, batch: Batch, channel: Tensor) -> Float[Tensor, "batch places"]:
        return self.patches.usual_gaps(batch).gather(1, channel) * self.gaps_per_bin

    def _shortlist(self, batch: Batch) -> Tensor:
        ends = batch.count().cumsum(1)
        time, value, *signals = self._lay_out(batch, ends[:, -1])
        column, strength = self._stand_out(torch.stack(signals, dim=1), ends[:, -1:])
        channel = torch.searchsorted(ends, column, right=True).clamp(max=batch.channels - 1)
        time, wide = time.gather(1, column), slice(self.points, None)

        around = column[:, : self.points, None] + torch.arange(2 * NEAR + 1, device=batch.device)
        near = [pad(row, (NEAR, NEAR)).gather(1, around.flatten(1)) for row in (signals[1], value)]
        points = torch.stack(near, dim=2).view(len(batch), self.points, -1)[..., 1:]

        sums, excess, mean = self.patches(
            batch, channel[:, wide], time[:, wide], self.gaps_per_bin[wide], BINS
        )
        stretches = torch.cat([sums, (excess[..., ::2] + excess[..., 1::2]) * 0.7, mean], dim=2)
        # A stretch's own time is where most of what stands out in it lies.
        weight = (sums.square() + excess.square()).square() + 1e-3
        middles = torch.arange(BINS, device=batch.device) + (1 - BINS) / 2
        shift = weight @ middles / weight.sum(2)
        time[:, wide] += shift * self.bin_widths(batch, channel)[:, wide]

        shape = torch.cat([pad(points, (0, stretches.shape[2] - POINT_SIZE)), stretches], dim=1)
        description = tamed(torch.cat([shape, strength], dim=2))
        return torch.cat([time.clamp(0, 1)[..., None], channel[..., None], description], dim=2)

    def _lay_out(self, batch: Batch, length: Tensor) -> tuple[Tensor, ...]:
        """A row for each series, channel after channel, of time, value, and three signals.

        Those are the value, the gap before it and the size of the bend at it. Each has a mean near
        0 and a spread near 1, on noise at random times.
        """
        segment, seen = batch.flat()
        block = 2 ** len(self.quotas)
        width = (max(int(length.max()), MOST_PLACES * 8) // block + 2) * block
        starts = torch.arange(len(batch), device=batch.device) * width - length.cumsum(0) + length
        cell = starts.repeat_interleave(length) + torch.arange(len(segment), device=batch.device)
        follows = segment.diff(prepend=segment[:1] - 1) == 0
        value = seen.value / self.patches.noise.repeat(len(batch)).take(segment)
        gap = (seen.time - seen.time.roll(1)) / self.patches.usual_gaps(batch).take(segment)
        # The cube root of an exponential variable is nearly normal.
        gap = (gap.clamp_(min=0).pow_(1 / 3) - 0.9) * 3 * follows
        bend = (value.roll(1) + value.roll(-1) - 2 * value).abs_().clamp_(max=40)
        bend = (bend.sqrt_() - 1.3) * 1.8 * (follows & follows.roll(-1))
        columns = torch.stack([seen.time, seen.value, value, gap, bend])
        laid = columns.new_zeros(len(columns), len(batch) * width).index_copy_(1, cell, columns)
        return laid.view(-1, len(batch), width).unbind()

    def _stand_out(self, signals: Tensor, length: Tensor) -> tuple[Tensor, Tensor]:
        """The columns at which each cue is strongest at each scale, and the strengths there."""
        columns, strengths = [], []
        for scale, quotas in enumerate(self.quotas):
            value, gap, bend = signals.unbind(1)
            swing = _around((value - _around(value, 16)).square_(), 8 if scale else 4).sqrt_()
            roughness, timing = _around(bend, 4), _around(gap, 2, 0)
            place = torch.arange(value.shape[1], device=value.device)
            inside = place << scale < length
            # A whole number that ends in the place leaves no tie to the length of the row.
            ending, best = (~inside).long().mul_(-(2**61)).sub_(place), []
            for cue, quota in zip(
                (swing, roughness, -roughness, timing, -timing), quotas, strict=True
            ):
                keys = torch.add(ending, (cue * 2**12).long(), alpha=2**32)
                best.append(keys.topk(quota).indices)
            chosen = torch.cat(best, dim=1)
            chosen *= inside.gather(1, chosen)
            columns.append(chosen << scale)
            found = torch.stack([swing.gather(1, chosen), roughness.gather(1, chosen)], dim=2)
            strengths.append(found * 2 ** (scale / 2))
            signals = (signals[..., ::2] + signals[..., 1::2]) / 2
        return torch.cat(columns, dim=1), torch.cat(strengths, dim=1)


def _around(rows: Tensor, run: int, before: int | None = None) -> Tensor:
    """The mean of `run` neighbours, of which so many are `before`. `run` is a power of 2."""
    before = run // 2 if before is None else before
    sums = pad(rows, (before, run - 1 - before))
    for shift in (2**n for n in range(run.bit_length() - 1)):
        sums = sums[:, shift:] + sums[:, :-shift]
    return sums / run
