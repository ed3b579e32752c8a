from abc import ABC

import torch
from torch import Tensor

from itsframe import Batch, Imputer, Profile, Receptor, Timeline
from itsframe_plugins.receptors import SolvedOptions


class SolvedReceptor(Receptor, ABC):
    """Crosses the window in even solver steps, so that one clock serves the whole batch."""

    offsets: Tensor

    def __init__(self, options: SolvedOptions, profile: Profile, imputer: Imputer) -> None:
        super().__init__(options, profile, imputer)
        self.size, self.width = options.size, options.width
        offsets = torch.linspace(-self.width / 2, self.width / 2, options.steps + 1)
        self.register_buffer("offsets", offsets, persistent=False)

    def window(self, batch: Batch, moment: Tensor) -> Timeline:
        """Steps that fall off either end of the series have no length."""
        return Timeline(batch, (moment[:, None] + self.offsets).clamp(0, 1))
