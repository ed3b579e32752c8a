"""A channel's observations around a time, added up in even bins."""

from typing import final

import torch
from jaxtyping import Float, Int64
from torch import Tensor, nn

from itsframe import Batch, Profile, Store
from itsframe_plugins.chunks import sample_of

SAMPLE_OBSERVATIONS = 2**18
LEAST_NOISE = 0.02


@final
class Patches(nn.Module):
    """Time is counted in each channel's usual gaps, and values in its noise."""

    gaps: Tensor
    noise: Tensor

    def __init__(self, profile: Profile) -> None:
        super().__init__()
        gaps = 1 / torch.tensor(profile.mean_counts).clamp(min=1)
        self.register_buffer("gaps", gaps, persistent=False)
        self.register_buffer("noise", torch.ones_like(gaps))

    def fit(self, train: Store) -> None:
        """Noise is judged by the steps between observations, which a drift hardly changes."""
        segment, seen = sample_of(train, SAMPLE_OBSERVATIONS, 16).flat()
        follows = segment[1:] == segment[:-1]
        channel, halves = (
            segment[1:][follows] % len(self.noise),
            seen.value.diff()[follows] ** 2 / 2,
        )
        variance = torch.ones_like(self.noise).scatter_reduce_(0, channel, halves, "mean")
        self.noise = variance.sqrt().clamp(LEAST_NOISE, 1)

    def usual_gaps(self, batch: Batch) -> Float[Tensor, "batch channels"]:
        """As fractions of each series' span."""
        return self.gaps / batch.span[:, None].clamp(min=1e-6)

    def forward(
        self,
        batch: Batch,
        channel: Int64[Tensor, "batch rows"],
        centre: Float[Tensor, "batch #rows"],
        gaps_per_bin: Float[Tensor, " rows"],
        bins: int,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Each bin's sum about the patch's mean, its excess of observations, and that mean.

        A matched filter for any shape, sampled anyhow, is linear in the first two. Both have a
        spread of about 1 on noise at random times.
        """
        usual, gap = gaps_per_bin[:, None], self.usual_gaps(batch).gather(1, channel)
        # Half a gap off, so that no edge is on an observation when the sampling is regular.
        steps = (torch.arange(bins + 1, device=batch.device) - bins // 2) * usual - 0.5
        count, total = batch.totals(channel, centre[..., None] + steps * gap[..., None])
        mean = total.sum(2, keepdim=True) / count.sum(2, keepdim=True).clamp(min=1)
        crowding = (count / (2 * usual + 2)).clamp(min=1)
        sums = (total - count * mean) / (crowding * (usual.sqrt() * self.noise[channel, None]))
        return sums, 2 * ((count + 0.375).sqrt() - usual.sqrt()), mean


def tamed(values: Tensor) -> Tensor:
    """Nearly unchanged within a few spreads of 0, and never far beyond them."""
    return values * (1 + values.square() / 64).rsqrt()
