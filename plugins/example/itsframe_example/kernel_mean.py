import torch
from itsframe import Batch, Imputer, Profile, Receptor

from itsframe_example import Options


class KernelMean(Receptor):
    centres: torch.Tensor

    def __init__(self, options: Options, profile: Profile, imputer: Imputer) -> None:
        super().__init__(options, profile, imputer)
        self.size, self.width = 50, options.width
        self.register_buffer("centres", torch.linspace(-0.5, 0.5, options.kernels))
        self.layer = torch.nn.Linear(len(profile.channels) * options.kernels, self.size)

    def forward(self, batch: Batch, moment: torch.Tensor) -> torch.Tensor:
        seen = batch.padded(moment - self.width / 2, moment + self.width / 2)
        place = (seen.time - moment[:, None, None]) / self.width  # (batch, channels, observations)
        distance = (place[..., None] - self.centres) * self.options.kernels
        weights = torch.exp(-distance.square().clamp(max=50)) * seen.mask[..., None]
        means = (weights * seen.value[..., None]).sum(dim=2) / (weights.sum(dim=2) + 0.1)
        return self.layer(means.flatten(1)).relu()
