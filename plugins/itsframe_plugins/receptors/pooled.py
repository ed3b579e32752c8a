from typing import final

import torch
from jaxtyping import Float
from torch import Tensor

from itsframe import Batch, Imputer, Profile, Receptor
from itsframe_plugins.layers import TwoLayers
from itsframe_plugins.pools import Pools
from itsframe_plugins.receptors import PooledOptions

STATISTICS = "mean", "least", "greatest", "first", "last"
ZOOM = 3.0


@final
class Pooled(Receptor):
    """At each scale, the window's two halves are pooled apart: before the moment, and after."""

    starts: Tensor
    ends: Tensor
    usual_counts: Tensor

    def __init__(self, options: PooledOptions, profile: Profile, imputer: Imputer) -> None:
        super().__init__(options, profile, imputer)
        self.size, self.width = options.size, options.width
        reaches = options.width / 2 * ZOOM ** torch.arange(options.scales)[:, None]
        starts, ends = torch.cat([-reaches, 0 * reaches]), torch.cat([0 * reaches, reaches])
        usual_counts = (ends - starts).clamp(max=0.5) * torch.tensor(profile.mean_counts)
        self.register_buffer("starts", starts, persistent=False)
        self.register_buffer("ends", ends, persistent=False)
        self.register_buffer("usual_counts", usual_counts.clamp(min=1), persistent=False)
        inputs = usual_counts.numel() * (1 + len(STATISTICS))
        self.layers = TwoLayers(inputs, options.hidden, options.size)

    def forward(self, batch: Batch, moment: Tensor) -> Tensor:
        return self.layers(self.look(batch, moment).flatten(1)).relu_()

    def look(
        self, batch: Batch, moment: Float[Tensor, " batch"]
    ) -> Float[Tensor, "batch halves channels 6"]:
        """The count against the usual one, on a log scale; then `STATISTICS`, or 0 if empty."""
        start, end = (moment + self.starts).flatten(), (moment + self.ends).flatten()
        pools = Pools(batch.once(self._for_each_half), start, end)
        stacked = pools.stack("count", *STATISTICS).unflatten(0, (-1, len(batch))).transpose(0, 1)
        stacked[..., 0].div_(self.usual_counts).log1p_()
        return stacked.nan_to_num_()

    def _for_each_half(self, batch: Batch) -> Batch:
        return batch.repeat(2 * self.options.scales)
