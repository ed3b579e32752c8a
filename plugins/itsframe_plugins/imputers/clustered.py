import math
from typing import final

import torch
from jaxtyping import Float, Int64
from torch import Tensor

from itsframe import Batch, Profile, Schedule, Store
from itsframe_plugins.imputers import ClusteredOptions
from itsframe_plugins.imputers.smoothing import Smoothing
from itsframe_plugins.statespace.smoother import Estimate, Readings, Smoother

SAMPLE_CELLS = 2**19
MOST_SWEEPS = 20
MOST_EXACT_MEMBERS = 32


@final
class Clustered(Smoothing):
    """A cluster's shared processes are smoothed first. A channel's own then smooth what is left."""

    options: ClusteredOptions

    def __init__(self, options: ClusteredOptions, profile: Profile) -> None:
        super().__init__(options, profile)
        self.shared = Smoother(profile)

    @property
    def clusters(self) -> list[list[str]]:
        names, group = self.profile.channels, self.shared.group.tolist()
        return [
            [n for n, g in zip(names, group, strict=True) if g == k] for k in sorted(set(group))
        ]

    def fit(self, train: Store, validation: Store | None) -> None:
        steps, points = self.options.steps, self.profile.resolution(1, 8, 1000)
        self.own.fit(train, Readings.of, steps // 2)
        size = (
            SAMPLE_CELLS // int(points * len(self.profile.channels) + sum(self.profile.mean_counts))
            + 1
        )
        batch = next(Batch.split(train, size, shuffle=True))
        times = Schedule(points, False).times(batch)
        paths = self.own(batch, Readings.of(batch), times).mean.cpu()
        correlation, samples = _correlations(paths)
        group = assign(correlation, samples, self.options.concentration, self.options.least)
        self.shared.group.copy_(group)
        self.shared.loadings.mul_(_loadings(correlation, group).to(train.device)[:, None])
        alone = (group.bincount()[group] == 1).to(train.device)
        self.shared.fit(train, Readings.of, steps)
        self.shared.loadings[alone] = self.shared.level[alone] = 0
        self.own.fit(train, self._residuals, steps)

    def estimate(self, batch: Batch, times: Tensor) -> Estimate:
        shared = self.shared(batch, Readings.of(batch), times)
        own = self.own(batch, self._residuals(batch), times)
        return Estimate(shared.mean + own.mean, shared.variance + own.variance)

    def _residuals(self, batch: Batch) -> Readings:
        """Each reading is left out of its own estimate, as a value to be imputed would be."""
        readings = Readings.of(batch)
        expected = self.shared.at_readings(batch, readings, left_out=True)
        return readings._replace(value=readings.value - expected)


def assign(
    correlation: Float[Tensor, "channels channels"],
    samples: Float[Tensor, " channels"],
    concentration: float,
    least: float,
) -> Int64[Tensor, " channels"]:
    """A mode of the posterior under a Chinese restaurant process, one channel at a time.

    A channel's evidence for a cluster is that of a regression on the others' common factor, beyond
    a correlation of `least`.
    """
    channels = len(correlation)
    # Each channel's weight in its cluster's factor, which has a variance of 1.
    group, weights = torch.arange(channels), torch.ones(channels)

    def refit(cluster: int) -> None:
        inside = group == cluster
        if len(members := torch.nonzero(inside)[:, 0]) > MOST_EXACT_MEMBERS:
            # One member hardly moves a large cluster's factor, so a power iteration follows it.
            direction = correlation @ (weights * inside) * inside
            weights[members] = direction[members] / (direction @ correlation @ direction).sqrt()
        elif len(members):
            size, direction = _factor(correlation[members[:, None], members])
            weights[members] = direction / size.sqrt()

    for _ in range(MOST_SWEEPS):
        before = group.clone()
        for channel in samples.argsort(descending=True).tolist():
            left, count = int(group[channel]), float(samples[channel])
            group[channel] = channels  # in no cluster
            refit(left)
            sizes = group.bincount()[:channels]
            shared = group.bincount(correlation[channel] * weights)[:channels]
            unexplained = 1 - shared.double().square().clamp(max=0.999)
            gain = count * ((1 - least**2) / unexplained).log() - math.log(count)
            best, cluster = (gain / 2 + sizes.log()).max(0)
            group[channel] = cluster if best > math.log(concentration) else sizes.argmin()
            refit(int(group[channel]))
        if torch.equal(group[:, None] == group, before[:, None] == before):
            break
    return group


def _correlations(paths: Float[Tensor, "series points channels"]) -> tuple[Tensor, Tensor]:
    """Between channels, and the independent samples that each one's smooth paths amount to."""
    spread, mean = torch.std_mean(paths, dim=(0, 1), correction=0)
    standard = (paths - mean) / spread.clamp(min=1e-3)
    rows = standard.flatten(0, 1)
    memory = (1 - standard.diff(dim=1).square().mean((0, 1)) / 2).square().clamp(max=1)
    samples = (len(rows) * (1 - memory) / (1 + memory)).clamp(min=len(paths) + 1)
    return (rows.T @ rows / len(rows)).fill_diagonal_(1), samples


def _factor(correlation: Tensor) -> tuple[Tensor, Tensor]:
    sizes, directions = torch.linalg.eigh(correlation)
    return sizes[-1], directions[:, -1]


def _loadings(correlation: Tensor, group: Tensor) -> Float[Tensor, " channels"]:
    loadings = torch.empty(len(group))
    for members in (torch.nonzero(group == cluster)[:, 0] for cluster in group.unique()):
        size, direction = _factor(correlation[members[:, None], members])
        loadings[members] = size.sqrt() * direction
    return loadings
