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
        self.extra_names = [name for name in ("mask", "since") if getattr(options, name)]
        self.input_size = input_size + len(self.extra_names) * len(profile.channels)

    def initial(self, batch: Batch) -> Any:
        return torch.zeros(len(batch), self.size, device=batch.device)

    def extras(self, source: Step | Timeline) -> list[Tensor]:
        return [getattr(source.sampling, name) for name in self.extra_names]

    def inputs(self, step: Step) -> Tensor:
        extras = self.extras(step)
        return torch.cat([step.features, *extras], dim=1) if extras else step.features
