from typing import final

import torch
from torch import Tensor, nn

from itsframe import Batch, Profile, Step, Transition
from itsframe_plugins.transitions import GruOptions


@final
class Gru(Transition):
    def __init__(self, options: GruOptions, profile: Profile, input_size: int) -> None:
        super().__init__(options, profile, input_size)
        self.size = options.size
        self.cell = nn.GRUCell(input_size, options.size)

    def initial(self, batch: Batch) -> Tensor:
        return torch.zeros(len(batch), self.size, device=batch.device)

    def forward(self, state: Tensor, step: Step) -> Tensor:
        return self.cell(step.features, state)
