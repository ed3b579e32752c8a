"""The GRU that every variant uses: one step under autograd, and a whole sequence by hand."""

from collections.abc import Callable
from typing import Any, final

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from itsframe import Timeline
from itsframe_plugins.layers import affine
from itsframe_plugins.numpy_ops import operations
from itsframe_plugins.products import product
from itsframe_plugins.transitions.drift import Drift

STRETCH_ROWS, FEWEST_STRETCH_STEPS = 1600, 8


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
            # With no history to keep, a stretch at a time stays in the processor's cache.
            length = max(STRETCH_ROWS // state.shape[0], FEWEST_STRETCH_STEPS)
        for start in range(0, features.shape[1], length):
            steps = slice(start, start + length)
            part, *extra_parts = (inputs[:, steps] for inputs in (features, *extras))
            padding = ~timeline.active[:, steps].T[..., None] if timeline.may_be_padded else None
            drift = drift_in(steps) if drift_in else None
            sources = drift.sources if drift else ()
            state = _Recurrence.apply(part, state, extra_parts, padding, drift, *weights, *sources)
        return state


class _Recurrence(torch.autograd.Function):
    """The loops hold only what depends on the step before; the rest is done for all at once."""

    @staticmethod
    def forward(
        context: Any,
        features: Tensor,
        state: Tensor,
        extras: list[Tensor],
        padding: Tensor | None,
        drift: Drift | None,
        *weights: Tensor,
    ) -> Tensor:
        input_weight, input_bias, state_weight, state_bias, *_ = weights
        (batch, steps, context.features), size = features.shape, state.shape[1]
        ones = features.new_ones(batch, steps, 1)  # for the biases
        inputs = torch.cat([part.transpose(0, 1) for part in (features, *extras, ones)], dim=2)
        bias = input_bias + nn.functional.pad(state_bias[:-size], (0, size))
        from_input = _by_gate(torch.cat([input_weight, bias[None]]).roll(size, 1))

        # Each step's gates end up as [the candidate, reset, keep, the state's part of the first].
        gates, states = (
            state.new_empty(steps, 4, batch, size),
            state.new_empty(steps + 1, batch, size),
        )
        gates[:, 3], states[0] = state_bias[-size:], state
        with operations(state) as ops:
            all_gates, rows, from_state = map(ops.detach, (gates, states, _by_gate(state_weight)))
            ops.matmul(ops.detach(inputs[:, None]), ops.detach(from_input), out=all_gates[:, :3])
            if padding is not None:
                gates[:, 2].masked_fill_(padding, torch.inf)
            move = drift.forward(ops) if drift else None
            for step, (before, own) in enumerate(zip(rows, all_gates, strict=False)):
                if move:
                    before[:] = move(step, before)
                new, state_side = own[0], own[1:]
                state_side += before @ from_state
                ops.sigmoid_(own[1:3])
                new += own[1] * own[3]
                ops.lerp(ops.tanh(new, out=new), before, own[2], out=rows[step + 1])
        context.drift = drift
        context.save_for_backward(inputs, input_weight, state_weight, gates, states)
        return states[-1].clone()

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, input_weight, state_weight, gates, states = context.saved_tensors
        new, reset, keep, state_new = gates.unbind(1)
        (steps, batch, size), before, drift = new.shape, states[:-1], context.drift

        # How the next state moves with each pre-activation; the loop turns these into gradients.
        slopes = new.new_empty(steps, batch, 4, size)
        of_new, of_reset, of_keep, of_state_new = slopes.unbind(2)
        aten = torch.ops.aten
        aten.tanh_backward(torch.sub(keep.new_ones(()), keep, out=of_new), new, grad_input=of_new)
        torch.mul(of_new, state_new, out=of_reset)
        aten.sigmoid_backward(of_reset, reset, grad_input=of_reset)
        aten.sigmoid_backward(torch.sub(before, new, out=of_keep), keep, grad_input=of_keep)
        torch.mul(of_new, reset, out=of_state_new)

        of_first = gradient.clone()
        with operations(gradient) as ops:
            tensors = (
                of_first,
                state_weight.T.contiguous(),
                slopes,
                slopes[:, :, 1:].flatten(2),
                keep,
            )
            of_state, transposed, all_slopes, of_state_side, keeps = map(ops.detach, tensors)
            pull = drift.backward(ops) if drift else None
            for step in reversed(range(steps)):
                own = all_slopes[step]
                own *= of_state[:, None]
                of_state *= keeps[step]
                of_state += of_state_side[step] @ transposed
                if pull:
                    of_state[:] = pull(step, of_state)

        # The input's side is in the order [new, reset, keep], one turn from that of its weights.
        slopes, of_features = slopes.view(steps * batch, -1), None
        if context.needs_input_grad[0]:
            weight = input_weight[: context.features].roll(size, 1).T
            of_features = product(slopes[:, :-size], weight).view(steps, batch, -1).transpose(0, 1)
        of_inputs = product(inputs.flatten(0, 1).T, slopes)
        of_input_side = of_inputs[:, :-size].roll(-size, 1)
        return (
            *(of_features, of_first, None, None, None),
            *(of_input_side[:-1], of_input_side[-1]),
            *(product(before.flatten(0, 1).T, slopes[:, size:]), of_inputs[-1, size:]),
            *(drift.gradients() if drift else ()),
        )


def _by_gate(weight: Float[Tensor, "inputs _"]) -> Float[Tensor, "3 inputs size"]:
    return weight.unflatten(1, (3, -1)).transpose(0, 1).contiguous()
