from typing import final

import torch
from torch import Tensor

from itsframe import Batch, Profile, Step, Transition
from itsframe_plugins.layers import affine
from itsframe_plugins.transitions import GruOptions


@final
class Gru(Transition):
    """The equations of `nn.GRUCell`, in fewer operations than its CPU code takes."""

    def __init__(self, options: GruOptions, profile: Profile, input_size: int) -> None:
        super().__init__(options, profile, input_size)
        self.size = options.size
        self.input_weight, self.input_bias = affine(input_size, 3 * self.size, self.size)
        self.state_weight, self.state_bias = affine(self.size, 3 * self.size)

    def initial(self, batch: Batch) -> Tensor:
        return torch.zeros(len(batch), self.size, device=batch.device)

    def forward(self, state: Tensor, step: Step) -> Tensor:
        parts = 2 * self.size, self.size
        from_input = torch.addmm(self.input_bias, step.features, self.input_weight)
        from_state = torch.addmm(self.state_bias, state, self.state_weight)
        input_gates, input_new = from_input.split_with_sizes(parts, dim=1)
        state_gates, state_new = from_state.split_with_sizes(parts, dim=1)
        reset, keep = (input_gates + state_gates).sigmoid_().chunk(2, dim=1)
        return input_new.addcmul(reset, state_new).tanh_().lerp(state, keep)
