from typing import final

import torch
from jaxtyping import Float
from torch import Tensor, nn

KNOTS = torch.special.ndtr(torch.linspace(-2.4, 2.4, 13))  # as quantiles
UNDEFINED = -3.0  # below every rank
MOST_ROWS = 1024
CACHED_CELLS = 2**16


@final
class Ranks(nn.Module):
    """Maps each feature's training values to a normal distribution."""

    knots: Tensor
    scores: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("knots", torch.empty(len(KNOTS), 0))
        self.register_buffer("scores", torch.empty(len(KNOTS), 0))

    def fit(self, features: Float[Tensor, "series features"]) -> None:
        sample = features[torch.randperm(len(features))[:MOST_ROWS]].T.contiguous()
        ordered = sample.where(sample.isfinite(), torch.inf).sort(1).values
        count = ordered.isfinite().sum(1, keepdim=True).clamp(min=1)
        knots = ordered.gather(1, (KNOTS.to(features.device) * count).long())
        # A flag too rare for the outer quantiles must not become a constant.
        finite, flat = features.where(features.isfinite(), knots[:, 0]), knots[:, 0] == knots[:, -1]
        for end, extreme in (0, finite.amin(0)), (-1, finite.amax(0)):
            knots[:, end] = extreme.where(flat, knots[:, end])
        below, upto = (torch.searchsorted(ordered, knots, right=side) for side in (False, True))
        scores = torch.erfinv(((below + upto) / count - 1).clamp(-0.99, 0.99)) * 2**0.5
        self.scores = (scores * knots.isfinite()).T.contiguous()
        self.knots = knots.nan_to_num(posinf=0).T.contiguous()

    def forward(self, features: Float[Tensor, "batch features"]) -> Float[Tensor, "batch features"]:
        """A sum of ramps, which is many times as fast as a search among the knots."""
        # Rounding must not tell apart values that are meant to be equal.
        slopes = 1 / self.knots.diff(dim=0).clamp(min=1e-3 * self.knots[1:].abs() + 1e-5)
        ramps = list(zip(-self.knots[:-1] * slopes, slopes, self.scores.diff(dim=0), strict=True))
        ranked, rows = self.scores[0].repeat(len(features), 1), CACHED_CELLS // len(slopes.T) + 1
        for part, into in zip(features.split(rows), ranked.split(rows), strict=True):
            for offset, slope, rise in ramps:
                into.addcmul_(torch.addcmul(offset, part, slope).clamp_(0, 1), rise)
            into.masked_fill_(~part.isfinite(), UNDEFINED)
        return ranked
