from collections.abc import Iterator
from typing import final

import torch
from jaxtyping import Float, Int64
from torch import Tensor, nn

from itsframe_plugins.overview.stacking import Folds
from itsframe_plugins.products import product

PENALTIES = 3.0, 0.4, 0.04, 0.003  # for features of unit total variance
GAINS = torch.logspace(0, 2, 21).tolist()
MIXTURES, MIXED = 4096, 16


@final
class Ridge(nn.Module):
    """Least squares on one-hot labels, solved over the series, as the features outnumber them.

    The sizes of random mixtures of a few features, weighted by `bend`, let it see interactions.
    """

    mixed: Tensor
    mixing: Tensor
    offset: Tensor
    weight: Tensor
    bias: Tensor

    def __init__(self, classes: int, bend: float) -> None:
        super().__init__()
        self.bend = bend
        self.register_buffer("mixed", torch.empty(0, dtype=torch.int64))
        for name in "mixing", "offset", "weight":
            self.register_buffer(name, torch.empty(0))
        self.register_buffer("bias", torch.zeros(classes))

    def fit(
        self,
        features: Float[Tensor, "series features"],
        labels: Int64[Tensor, " series"],
        folds: Folds,
    ) -> Float[Tensor, "series classes"]:
        """Return each series' scores from a fit without its fold."""
        self._draw_mixtures(features)
        expanded, targets = self._expand(features), nn.functional.one_hot(labels, len(self.bias))
        centre, shares = expanded.mean(0), targets.float().mean(0)
        kernel = product(expanded.sub_(centre), expanded.T)
        size, prior, best = kernel.diagonal().mean() + 1e-3, (shares + 1e-6).log(), torch.inf
        # Adding 1 gives the fit an intercept of its own, which no fold's labels leak into.
        for dual, held_out in _solutions(kernel.div_(size).add_(1), targets - shares, folds):
            loss = min(
                float(nn.functional.cross_entropy(prior + g * held_out, labels)) for g in GAINS
            )
            if loss >= best:
                break
            best, scores, self.weight = loss, held_out, dual.T @ expanded / size
            self.bias = dual.sum(0) - self.weight @ centre
        return scores

    def forward(self, features: Float[Tensor, "batch features"]) -> Float[Tensor, "batch classes"]:
        return nn.functional.linear(self._expand(features), self.weight, self.bias)

    def _draw_mixtures(self, features: Tensor) -> None:
        """Each bends where one of the series lies."""
        (series, count), device = features.shape, features.device
        self.mixed = torch.randint(count, (MIXTURES, MIXED)).to(device)
        self.mixing = torch.randn(MIXTURES, MIXED).to(device)
        self.mixing *= self.bend * (count / MIXTURES / MIXED) ** 0.5
        values = features[torch.randint(series, (MIXTURES, 1)).to(device), self.mixed]
        self.offset = (values * self.mixing).sum(1)

    def _expand(self, features: Tensor) -> Tensor:
        mixtures = nn.functional.embedding_bag(
            self.mixed, features.T.contiguous(), mode="sum", per_sample_weights=self.mixing
        )
        return torch.cat([features, (mixtures.T - self.offset).abs_()], dim=1)


def _solutions(kernel: Tensor, targets: Tensor, folds: Folds) -> Iterator[tuple[Tensor, Tensor]]:
    """From the heaviest penalty down. A fold's residuals follow from its block of the inverse."""
    diagonal = kernel.diagonal().clone()
    for penalty in PENALTIES:
        kernel.diagonal().copy_(diagonal + penalty)
        factor, failed = torch.linalg.cholesky_ex(kernel)
        if failed:
            return
        inverse = torch.cholesky_inverse(factor)
        dual, held_out = inverse @ targets, targets.clone()
        for fold, left_out in enumerate(folds.left_out.T):
            rows = torch.nonzero(left_out)[:, 0]
            residuals = torch.linalg.solve(inverse[rows[:, None], rows], dual[rows])
            held_out[rows] -= residuals * (folds.fold[rows, None] == fold)
        yield dual, held_out
