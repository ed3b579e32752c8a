"""The interpolation network, over the observations themselves and never a padded array of them."""

from typing import final

import torch
from jaxtyping import Bool, Float, Int64
from torch import Tensor, nn

from itsframe import Batch, Imputer, Losses, Profile
from itsframe_plugins.imputers import InterpNetOptions
from itsframe_plugins.imputers.kernel_sums import FAR, all_seen, kernel_sums

SHARPNESS = 10.0
SCORED = 32  # held-out observations a series that the loss samples, so that its cost stays linear


@final
class InterpNet(Imputer):
    options: InterpNetOptions

    def __init__(self, options: InterpNetOptions, profile: Profile) -> None:
        super().__init__(options, profile)
        channels = len(profile.channels)
        self.size = 3 * channels
        self.clock = profile.resolution(1, 8, 200)  # the first kernels span about one usual gap
        self.kernel = nn.Parameter(torch.zeros(channels))
        self.mixing = nn.Parameter(torch.eye(channels))

    def forward(self, batch: Batch, times: Tensor) -> Tensor:
        (smooth, sharp), log_intensity = self._smooth(batch, times, (1.0, SHARPNESS))
        mixed = self._mix(smooth, log_intensity)
        return torch.cat([mixed, log_intensity.exp(), sharp - mixed], dim=2)

    def extra_losses(self, batch: Batch) -> Losses:
        if not self.options.weight:
            return {}
        held_out, picks, counted = self.hold_out(batch)
        error = self.errors(batch, held_out, picks).square() * counted
        return {"reconstruction": self.options.weight * error.mean()}

    def hold_out(
        self, batch: Batch
    ) -> tuple[Bool[Tensor, " seen"], Int64[Tensor, "batch scored"], Bool[Tensor, "batch 1"]]:
        """A mask over `all_seen`, some of its places counted from 1, and who has any."""
        _, seen = batch.once(all_seen)
        held_out = torch.rand_like(seen.time) < self.options.held_out
        running = _from_one(held_out).cumsum(0)
        before = running[_from_one(batch.count().sum(dim=1)).cumsum(0), None]
        count = before.diff(dim=0)
        draws = (torch.rand(len(batch), SCORED, device=batch.device) * count).long()
        picks = torch.searchsorted(running, before[:-1] + (draws + 1).minimum(count))
        return held_out, picks, count > 0

    def errors(
        self, batch: Batch, held_out: Bool[Tensor, " seen"], picks: Int64[Tensor, "batch scored"]
    ) -> Float[Tensor, "batch scored"]:
        """How far off the picked observations are when predicted without the held-out ones."""
        segment, seen = batch.once(all_seen)
        time, value, channel = (
            _from_one(column)[picks] for column in (seen.time, seen.value, segment % batch.channels)
        )
        (smooth,), log_intensity = self._smooth(batch, time, (1.0,), held_out)
        return self._mix(smooth, log_intensity).gather(2, channel[..., None])[..., 0] - value

    def _mix(self, smooth: Tensor, log_intensity: Tensor) -> Tensor:
        return (log_intensity.softmax(dim=2) * smooth) @ self.mixing

    def _smooth(
        self, batch: Batch, times: Tensor, factors: tuple[float, ...], absent: Tensor | None = None
    ) -> tuple[list[Tensor], Tensor]:
        """Kernel means at each multiple of the rate, and the log intensity at the first."""
        rate = nn.functional.softplus(self.kernel) * self.clock**2
        sums, nearest = kernel_sums(batch, times, rate, factors, absent)
        masses, totals = sums[:, 0].clamp(min=0.5), sums[:, 1]
        return list(totals / masses * (nearest < FAR)), masses[0].log() - rate * nearest


def _from_one(column: Tensor) -> Tensor:
    return nn.functional.pad(column, (1, 0))
