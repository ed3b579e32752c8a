from typing import final

import torch
from torch import Tensor

from itsframe import Batch
from itsframe_plugins.imputers.per_channel import PerChannelImputer

SHORTEST_GAP = 1e-9


@final
class Spline(PerChannelImputer):
    """Monotone cubic Hermite. A natural spline would swing wildly after two close observations."""

    fixed = interpolates = True

    def forward(self, batch: Batch, times: Tensor) -> Tensor:
        left, right = batch.neighbours(times)
        gap = (left.distance + right.distance).clamp(min=SHORTEST_GAP)
        rise = right.value - left.value

        bends = []  # at each end, how far the tangent departs from the chord
        for sign, near, far in zip(
            (-1, 1), (left, right), batch.neighbours(times, skip=1), strict=True
        ):
            outer_gap = (far.distance - near.distance).clamp(min=SHORTEST_GAP)
            outer_rise = sign * (far.value - near.value) * gap / outer_gap
            agree = rise * outer_rise > 0
            # The harmonic mean of the slopes on both sides, weighted by their gaps; 0 at a turn.
            share = (2 * outer_gap + gap) / (3 * (gap + outer_gap))
            divisor = torch.lerp(rise, outer_rise, share).where(agree, 1)
            bends.append((agree * rise * outer_rise / divisor - rise) * far.exists)

        along = left.distance / gap
        curve = along * (1 - along) * torch.lerp(bends[0], -bends[1], along)
        return batch.interpolate(times) + curve.where(left.exists & right.exists, 0).transpose(1, 2)
