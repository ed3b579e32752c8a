"""Random convolutions of the interpolated series, pooled over stretches of it."""

from typing import final

import torch
from jaxtyping import Float
from torch import Tensor, nn

from itsframe import Batch, Profile, Schedule
from itsframe_plugins.chunks import in_chunks

TAPS = 5
KERNELS = 1152
STRETCHES = 6
MOST_MIXED = 4  # channels in a kernel
FORMS = 3


def grid(batch: Batch, points: int) -> Float[Tensor, "batch channels points"]:
    def interpolate(part: Batch) -> Tensor:
        return part.interpolate(Schedule(points, False).times(part)).mT

    return in_chunks(batch, interpolate, points * batch.channels)


@final
class Shapes(nn.Module):
    """Each kernel reads one form of the grid: as it is, standardised by series, or differenced."""

    kernels: Tensor
    thresholds: Tensor
    stretches: Tensor

    def __init__(self, profile: Profile) -> None:
        super().__init__()
        self.points, self.channels = profile.resolution(2, 16, 640), len(profile.channels)
        self.dilations = [2**n for n in range(((self.points - 1) // (TAPS - 1)).bit_length())]
        self.register_buffer("kernels", torch.empty(0))
        self.register_buffer("thresholds", torch.empty(0))
        distance = torch.linspace(0, STRETCHES - 1, self.points)[:, None] - torch.arange(STRETCHES)
        self.register_buffer("stretches", (1 - distance.abs()).relu(), persistent=False)

    def fit(self, sample: Batch) -> None:
        """Draw the kernels. Each one's threshold is its response somewhere in the sample."""
        each = KERNELS // (FORMS * len(self.dilations))
        kernels = torch.randn(len(self.dilations), FORMS, each, self.channels, TAPS)
        blind_to_level = torch.rand(*kernels.shape[:3], 1, 1) < 0.5
        kernels -= kernels.mean(4, keepdim=True) * blind_to_level
        counts = torch.tensor(sample.store.profile.mean_counts)
        picks = (
            (torch.rand(kernels.shape[:4]).log() / counts).argsort(3, descending=True).argsort(3)
        )
        kernels *= (picks <= torch.randint(MOST_MIXED, (*kernels.shape[:3], 1)))[..., None]
        self.kernels = kernels.to(sample.device)
        self.thresholds = self.kernels.new_zeros(kernels.shape[:3])
        forms, thresholds = self._forms(sample), []
        for n in range(len(self.dilations)):
            row, point = (
                torch.randint(size, (FORMS * each,)) for size in (len(sample), self.points)
            )
            thresholds.append(self._respond(forms, n)[row, range(FORMS * each), point])
        self.thresholds = torch.stack(thresholds).view_as(self.thresholds)

    def forward(self, batch: Batch) -> Float[Tensor, "batch features"]:
        return in_chunks(batch, self._pool, self.points * max(self.channels, 16))

    def _pool(self, batch: Batch) -> Tensor:
        forms, pooled = self._forms(batch), []
        for n in range(len(self.dilations)):
            response = self._respond(forms, n)
            pooled.append(response.amax(2))
            pooled.append((response.relu_() @ self.stretches).flatten(1).sqrt_())
            pooled.append(response.mul_(1e3).clamp_(max=1).mean(2))
        return torch.cat(pooled, dim=1)

    def _forms(self, batch: Batch) -> Float[Tensor, "batch forms_channels points"]:
        plain = grid(batch, self.points)
        spread, mean = torch.std_mean(plain, dim=2, keepdim=True)
        forms = plain, (plain - mean) / (spread + 1e-3), nn.functional.pad(plain.diff(), (1, 0))
        return torch.cat(forms, dim=1)

    def _respond(self, forms: Tensor, n: int) -> Float[Tensor, "batch kernels points"]:
        dilation = self.dilations[n]
        return nn.functional.conv1d(
            *(forms, self.kernels[n].flatten(0, 1), -self.thresholds[n].flatten()),
            padding=TAPS // 2 * dilation,
            dilation=dilation,
            groups=FORMS,
        )
