from typing import final

import torch
from torch import Tensor

from itsframe import Batch, Options, Policy, Profile


@final
class RandomMoments(Policy):
    moments: Tensor

    def __init__(self, options: Options, profile: Profile, state_size: int, glimpses: int) -> None:
        super().__init__(options, profile, state_size, glimpses)
        self.register_buffer("moments", torch.rand(glimpses))

    def forward(self, batch: Batch, glimpse: int, state: Tensor, context: Tensor | None) -> Tensor:
        if self.training:
            return torch.rand(len(batch), device=batch.device)
        return self.moments[glimpse].expand(len(batch))
