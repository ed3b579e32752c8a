from abc import ABC, abstractmethod

import torch
from jaxtyping import Float
from torch import Tensor

from itsframe import Batch, Imputer, Profile
from itsframe_plugins.chunks import in_chunks
from itsframe_plugins.imputers import SmoothingOptions
from itsframe_plugins.statespace.smoother import Estimate, Smoother


class Smoothing(Imputer, ABC):
    """Gives each channel's mean, then each one's variance."""

    options: SmoothingOptions
    fixed = True

    def __init__(self, options: SmoothingOptions, profile: Profile) -> None:
        super().__init__(options, profile)
        self.size = 2 * len(profile.channels)
        self.own = Smoother(profile)

    @abstractmethod
    def estimate(self, batch: Batch, times: Float[Tensor, "batch queries"]) -> Estimate: ...

    def forward(self, batch: Batch, times: Tensor) -> Tensor:
        cells = batch.count().sum(1) + times.shape[1] * batch.channels
        return in_chunks(batch, lambda *some: torch.cat(self.estimate(*some), dim=2), cells, times)
