from abc import ABC
from typing import Any

import torch
from torch import Tensor

from itsframe import Batch, Profile, Step, Timeline, Transition
from itsframe_plugins.transitions import RecurrentOptions


class Recurrent(Transition, ABC):
    """Starts from zeros, and reads the features with whatever sampling its options add."""

    def __init__(self, options: RecurrentOptions, profile: Profile, input_size: int) -> None:
        super().__init__(options, profile, input_size)
        self.size = options.size
        self.extras = [name for name in ("mask", "since") if getattr(options, name)]
        self.input_size = input_size + len(self.extras) * len(profile.channels)

    def initial(self, batch: Batch) -> Any:
        return torch.zeros(len(batch), self.size, device=batch.device)

    def inputs(self, features: Tensor, source: Step | Timeline) -> Tensor:
        if not self.extras:
            return features
        return torch.cat([features, *(getattr(source.sampling, n) for n in self.extras)], dim=-1)
