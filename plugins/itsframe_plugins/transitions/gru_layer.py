"""The GRU that every variant uses: one step under autograd, or a whole sweep."""

from collections.abc import Callable
from typing import final

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from itsframe import Timeline
from itsframe_plugins.layers import affine
from itsframe_plugins.transitions.drift import Drift
from itsframe_plugins.transitions.gru_sweep import GruSweep

ROWS_AT_ONCE, FEWEST_STEPS_AT_ONCE = 1600, 8


@final
class GruLayer(nn.Module):
    """The equations of `nn.GRUCell`, in fewer operations than its CPU code takes."""

    def __init__(self, input_size: int, size: int) -> None:
        super().__init__()
        self.size = size
        self.input_weight, self.input_bias = affine(input_size, 3 * size, size)
        self.state_weight, self.state_bias = affine(size, 3 * size)

    def forward(
        self, inputs: Float[Tensor, "batch inputs"], state: Float[Tensor, "batch size"]
    ) -> Float[Tensor, "batch size"]:
        parts = 2 * self.size, self.size
        from_input = torch.addmm(self.input_bias, inputs, self.input_weight)
        from_state = torch.addmm(self.state_bias, state, self.state_weight)
        input_gates, input_new = from_input.split_with_sizes(parts, dim=1)
        state_gates, state_new = from_state.split_with_sizes(parts, dim=1)
        reset, keep = (input_gates + state_gates).sigmoid_().chunk(2, dim=1)
        return input_new.addcmul(reset, state_new).tanh_().lerp(state, keep)

    def scan(
        self,
        features: Float[Tensor, "batch steps features"],
        extras: list[Tensor],
        state: Float[Tensor, "batch size"],
        timeline: Timeline,
        drift_in: Callable[[slice], Drift] | None = None,
    ) -> Float[Tensor, "batch size"]:
        """The last state, given inputs `[features, *extras]`, of which extras get no gradient.

        `drift_in` gives what moves the state before each of some steps, and not in the padding.
        """
        weights = self.input_weight, self.input_bias, self.state_weight, self.state_bias
        length = features.shape[1]
        if not torch.is_grad_enabled():
            # With no history to keep, some steps at a time take little memory.
            length = max(ROWS_AT_ONCE // state.shape[0], FEWEST_STEPS_AT_ONCE)
        for start in range(0, features.shape[1], length):
            steps = slice(start, start + length)
            part, *extra_parts = (inputs[:, steps] for inputs in (features, *extras))
            padding = padding_in(timeline, steps)
            drift = drift_in(steps) if drift_in else None
            sources = drift.sources if drift else ()
            state = GruSweep.apply(part, state, extra_parts, padding, drift, *weights, *sources)
        return state


def padding_in(timeline: Timeline, steps: slice) -> Bool[Tensor, "steps batch 1"] | None:
    return ~timeline.active[:, steps].T[..., None] if timeline.may_be_padded else None
