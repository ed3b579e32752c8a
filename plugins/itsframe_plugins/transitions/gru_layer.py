"""The GRU that every variant uses: one step under autograd, and a whole sequence by hand."""

from typing import Any, final

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from itsframe_plugins.layers import affine

SHUT = 1e30  # added before the update gate's sigmoid, so that a step keeps the state exactly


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
        inputs: Float[Tensor, "batch steps inputs"],
        state: Float[Tensor, "batch size"],
        active: Bool[Tensor, "batch steps"],
        decay: Float[Tensor, "steps batch size"] | None = None,
    ) -> Float[Tensor, "batch size"]:
        """The last state. It is multiplied by `decay` before each step."""
        weights = self.input_weight, self.input_bias, self.state_weight, self.state_bias
        return _Recurrence.apply(inputs.transpose(0, 1), state, ~active.T, decay, *weights)


class _Recurrence(torch.autograd.Function):
    """The loops hold only what depends on the step before; the rest is done for all at once."""

    @staticmethod
    def forward(
        context: Any,
        inputs: Tensor,
        state: Tensor,
        padding: Tensor,
        decay: Tensor | None,
        *weights: Tensor,
    ) -> Tensor:
        input_weight, input_bias, state_weight, state_bias = weights
        steps, batch, size = inputs.shape[0], *state.shape
        inputs, gated = inputs.flatten(0, 1), 2 * size

        # `gates` ends up as [reset, keep, the state's part of new], and `new` as the candidate.
        bias = input_bias[:gated] + state_bias[:gated]
        gates = inputs.new_empty(steps, batch, 3 * size)
        torch.addmm(bias, inputs, input_weight[:, :gated], out=gates.flatten(0, 1)[:, :gated])
        reset, keep, state_new = gates.chunk(3, dim=2)
        state_new.copy_(state_bias[gated:])
        keep.add_(padding[..., None] * SHUT)
        new = torch.addmm(input_bias[gated:], inputs, input_weight[:, gated:]).view(
            steps, batch, -1
        )

        states = inputs.new_empty(steps + 1, batch, size)
        states[0] = state
        rows = states.unbind()
        both = gates[..., :gated]
        loop = zip(
            rows,
            rows[1:],
            _each(decay, steps),
            gates,
            both,
            reset,
            keep,
            state_new,
            new,
            strict=False,
        )
        for before, after, fade, all_t, both_t, reset_t, keep_t, state_new_t, new_t in loop:
            if fade is not None:
                before.mul_(fade)
            all_t.addmm_(before, state_weight)
            both_t.sigmoid_()
            torch.lerp(new_t.addcmul_(reset_t, state_new_t).tanh_(), before, keep_t, out=after)
        context.save_for_backward(
            inputs, state, decay, input_weight, state_weight, gates, new, states
        )
        return rows[-1].clone()

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, state, decay, input_weight, state_weight, gates, new, states = context.saved_tensors
        steps, batch, size = new.shape
        reset, keep, state_new = gates.chunk(3, dim=2)
        decayed = states[:-1]

        # How the next state moves with each pre-activation; the loop turns these into gradients.
        slopes = new.new_empty(steps, batch, 4, size)
        of_new, of_reset, of_keep, of_state_new = slopes.unbind(2)
        aten = torch.ops.aten
        aten.tanh_backward(1 - keep, new, grad_input=of_new)
        aten.sigmoid_backward(of_new * state_new, reset, grad_input=of_reset)
        aten.sigmoid_backward(decayed - new, keep, grad_input=of_keep)
        torch.mul(of_new, reset, out=of_state_new)

        of_input_side, of_state_side = slopes[:, :, :3].flatten(2), slopes[:, :, 1:].flatten(2)
        of_decayed, transposed = torch.empty_like(new), state_weight.T.contiguous()
        loop = zip(slopes, of_state_side, keep, _each(decay, steps), of_decayed, strict=True)
        for slopes_t, of_state_side_t, keep_t, fade, of_decayed_t in reversed(list(loop)):
            slopes_t.mul_(gradient.unsqueeze(1))
            gradient = torch.mul(gradient, keep_t, out=of_decayed_t)
            gradient.addmm_(of_state_side_t, transposed)
            if fade is not None:
                gradient = gradient * fade

        of_decay = of_inputs = None
        if decay is not None:
            undecayed = torch.cat([state[None], torch.lerp(new[:-1], decayed[:-1], keep[:-1])])
            of_decay = of_decayed.mul_(undecayed)
        # The input's side is in the order [new, reset, keep], one turn from that of its weights.
        of_input_side, of_state_side = of_input_side.flatten(0, 1), of_state_side.flatten(0, 1)
        if context.needs_input_grad[0]:
            of_inputs = (of_input_side @ input_weight.roll(size, 1).T).view(steps, batch, -1)
        sums = slopes.sum(dim=(0, 1)).flatten()
        return (
            *(of_inputs, gradient, None, of_decay),
            (inputs.T @ of_input_side).roll(-size, 1),
            sums[:-size].roll(-size),
            decayed.flatten(0, 1).T @ of_state_side,
            sums[size:],
        )


def _each(decay: Tensor | None, steps: int) -> tuple[Tensor | None, ...]:
    return (None,) * steps if decay is None else decay.unbind()
