"""Finds, by search, runs of a few observations that recur in one class.

Such a run need not stand out, so gradient descent may take long to come upon it, or never do.
"""

from typing import final

import torch
from jaxtyping import Float, Int64
from torch import Tensor, nn

from itsframe_plugins.policies.places import POINT_SIZE

TRIED = 3072
TOLERANCE = 0.35  # of each value and gap, in spreads
LEAST_MATCHES = 3.0
LEAST_EVIDENCE = 5.0  # standard errors, which chance does not reach in this many tries


@final
class Motifs(nn.Module):
    centres: Tensor
    weights: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("centres", torch.empty(0, POINT_SIZE))
        self.register_buffer("weights", torch.empty(0, POINT_SIZE))

    def fit(
        self, points: Float[Tensor, "series places size"], labels: Int64[Tensor, " series"]
    ) -> None:
        """Try runs of three and of five from the series themselves. Keep each class's best."""
        everything = points.flatten(0, 1)
        picks = torch.randint(len(everything), (TRIED,)).to(points.device)
        centres = everything[picks]
        offset = (torch.arange(POINT_SIZE, device=points.device) - POINT_SIZE // 2).abs()
        within = offset <= 2 + 2 * (torch.arange(TRIED, device=points.device)[:, None] % 4 == 0)
        weights = within / within.sum(1, keepdim=True) / TOLERANCE**2
        matches = torch.cat([_fits(part, centres, weights).amax(1) for part in points.split(1)])
        matches, classes = matches.exp_(), nn.functional.one_hot(labels).float()
        matches.scatter_(0, picks[None] // points.shape[1], 0)  # matching itself proves nothing
        standardised = (matches - matches.mean(0)) / matches.std(0).clamp(min=1e-6)
        excess = classes.T @ standardised / classes.sum(0).clamp(min=1).sqrt()[:, None]
        evidence, best = (excess.nan_to_num_() * (classes.T @ matches >= LEAST_MATCHES)).max(1)
        kept = best[evidence > LEAST_EVIDENCE]
        self.centres, self.weights = centres[kept], weights[kept]

    def forward(self, points: Float[Tensor, "batch places size"]) -> Float[Tensor, "batch places"]:
        """1 for an exact match of any motif, and 0 for none."""
        return nn.functional.pad(_fits(points, self.centres, self.weights).exp(), (0, 1)).amax(2)


def _fits(points: Tensor, centres: Tensor, weights: Tensor) -> Tensor:
    """Minus each weighted squared distance, as one matrix product."""
    powers = torch.cat([points, points.square()], dim=2)
    factors = torch.cat([2 * centres * weights, -weights], dim=1)
    return nn.functional.linear(powers, factors, -(centres.square() * weights).sum(1))
