import math
from typing import final

import torch
from torch import Tensor, nn

from itsframe import Batch, Imputer, Profile, Receptor, Store
from itsframe_plugins.patches import Patches, tamed
from itsframe_plugins.receptors import MatchedOptions

MOST_CHANNELS = 32
RAREST = 0.25  # of the busiest channel's count


@final
class Matched(Receptor):
    """Learned templates slide over binned observations. Each reports how well it fits anywhere.

    Scale s has bins of 2^s usual gaps, and its own templates, which the busier channels share.
    """

    options: MatchedOptions
    channel: Tensor
    gaps_per_bin: Tensor

    def __init__(self, options: MatchedOptions, profile: Profile, imputer: Imputer) -> None:
        super().__init__(options, profile, imputer)
        counts, busiest = profile.mean_counts, max(*profile.mean_counts, 1)
        kept = sorted(profile.busiest(MOST_CHANNELS, RAREST * max(counts)))
        scales = min(max(int(math.log2(busiest / options.bins)), 1), options.scales)
        self.size = scales * options.templates
        self.width = min(2 * options.bins / busiest, 0.2)
        self.patches = Patches(profile)
        self.register_buffer("channel", torch.tensor(kept).repeat(scales), persistent=False)
        gaps_per_bin = 2.0 ** torch.arange(scales).repeat_interleave(len(kept))
        self.register_buffer("gaps_per_bin", gaps_per_bin, persistent=False)
        templates = torch.randn(scales, 2 * options.bins, options.templates)
        self.templates = nn.Parameter(templates * 0.5 / options.bins**0.5)
        self.bias = nn.Parameter(torch.zeros(scales, 1, len(kept), 1, options.templates))

    def fit(self, train: Store, validation: Store | None) -> None:
        self.patches.fit(train)

    def forward(self, batch: Batch, moment: Tensor) -> Tensor:
        bins, (scales, _, channels, _, templates) = self.options.bins, self.bias.shape
        channel, centre = self.channel.expand(len(batch), -1), moment.detach()[:, None]
        sums, excess, _ = self.patches(batch, channel, centre, self.gaps_per_bin, 2 * bins)
        binned = tamed(torch.stack([sums, excess * 0.5], dim=3)).flatten(2)
        shifts = binned.unflatten(1, (scales, channels)).transpose(0, 1).unfold(3, 2 * bins, 2)
        fits = shifts.reshape(scales, -1, 2 * bins) @ self.templates
        fits = fits.view(scales, len(batch), channels, -1, templates).logsumexp(3, keepdim=True)
        best = (fits + 8 * self.bias).logsumexp((2, 3)) - math.log(channels * (bins + 1))
        return best.transpose(0, 1).flatten(1)
