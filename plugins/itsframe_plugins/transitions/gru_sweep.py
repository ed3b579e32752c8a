"""A GRU over many steps, with its backward pass written by hand.

A step's gates are kept as [the candidate, reset, keep, the state's part of the candidate]. The
inputs feed the first three, one turn from the order of their weights, and the state the last three.
The inner loops hold only what depends on the step before. The rest is done for a stretch at once.
"""

from typing import Any, final

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from itsframe_plugins.numpy_ops import Array, Ops, operations
from itsframe_plugins.transitions.drift import Drift

STRETCH_CELLS = 2**15  # of states; with their gates, so many stay in a CPU's cache
GPU_STRETCH = 64  # steps; a product over them copies the input weights for each


@final
class GruSweep(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any,
        features: Tensor,
        state: Tensor,
        extras: list[Tensor],
        padding: Tensor | None,
        drift: Drift | None,
        *sources: Tensor,
    ) -> Tensor:
        """`sources` are the layer's weights, and then the drift's own."""
        input_weight, input_bias, state_weight, state_bias, *_ = sources
        (batch, steps, count), size = features.shape, state.shape[1]
        ones = features.new_ones(batch, steps, 1)  # for the biases
        inputs = torch.cat([part.transpose(0, 1) for part in (features, *extras, ones)], dim=2)
        bias = input_bias + nn.functional.pad(state_bias[:-size], (0, size))
        weights = torch.cat([input_weight, bias[None]]).roll(size, 1), state_weight
        gates = state.new_empty(steps, 4, batch, size)
        states = state.new_empty(steps + 1, batch, size)
        states[0] = state

        with operations(state) as ops:
            all_inputs, all_gates, rows = map(ops.detach, (inputs[:, None], gates, states))
            from_input, from_state = (ops.detach(_by_gate(each).contiguous()) for each in weights)
            last_bias = ops.detach(state_bias[-size:].repeat(batch, 1))
            move = drift.forward(ops) if drift else None
            for stretch in _stretches(gates):
                ops.matmul(all_inputs[stretch], from_input, out=all_gates[stretch, :3])
                all_gates[stretch, 3] = last_bias
                if padding is not None:
                    gates[stretch, 2].masked_fill_(padding[stretch], torch.inf)
                for step in range(stretch.start, stretch.stop):
                    before, own = rows[step], all_gates[step]
                    if move:
                        move(step, before)
                    new, state_side = own[0], own[1:]
                    state_side += before @ from_state
                    ops.sigmoid_(own[1:3])
                    new += own[1] * own[3]
                    ops.lerp(ops.tanh(new, out=new), before, own[2], out=rows[step + 1])

        context.drift, history = drift, (*drift.history, *drift.sources) if drift else ()
        context.save_for_backward(inputs, gates, states, weights[0][:count], state_weight, *history)
        return states[-1].clone()

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, gates, states, *weights = context.saved_tensors[:5]
        (steps, _, batch, size), stretches = gates.shape, _stretches(gates)
        drift, wants_features = context.drift, context.needs_input_grad[0]
        of_first, of_features = gradient.clone(), gates.new_empty(steps, batch, len(weights[0]))
        of_weights = gates.new_zeros(4, inputs.shape[2], size), gates.new_zeros(3, size, size)

        with operations(gradient) as ops:
            all_inputs, all_gates, rows = map(ops.detach, (inputs, gates, states))
            to_features, to_state = (ops.detach(_by_gate(each).mT.contiguous()) for each in weights)
            of_state, of_steps, of_input_side, of_state_side = map(
                ops.detach, (of_first, of_features, *of_weights)
            )
            room = ops.detach(gates.new_empty(4, stretches[0].stop, batch, size))
            pull = drift.backward(ops) if drift else None
            for stretch in reversed(stretches):
                own, before = all_gates[stretch], rows[stretch]
                slopes = _slopes(ops, own, before, out=room[:, : len(own)])
                for step in reversed(range(len(own))):
                    of_gates = slopes[:, step]
                    of_gates *= of_state  # and so the slopes become gradients
                    of_state *= own[step, 2]
                    of_state += (of_gates[1:] @ to_state).sum(0)
                    if pull:
                        pull(stretch.start + step, of_state)
                of_gates = slopes.reshape(4, -1, size)
                of_input_side += all_inputs[stretch].reshape(len(own) * batch, -1).T @ of_gates
                of_state_side += before.reshape(-1, size).T @ of_gates[1:]
                if wants_features:
                    found = (of_gates[:3] @ to_features).sum(0)
                    of_steps[stretch] = found.reshape(len(own), batch, -1)

        of_inputs, of_state_weight = (part.transpose(0, 1).flatten(1) for part in of_weights)
        of_input_weight = of_inputs[:, :-size].roll(-size, 1)
        return (
            of_features.transpose(0, 1) if wants_features else None,
            *(of_first, None, None, None),
            *(of_input_weight[:-1], of_input_weight[-1], of_state_weight, of_inputs[-1, size:]),
            *(drift.gradients(states[:-1]) if drift else ()),
        )


def _slopes(ops: Ops, gates: Array, before: Array, *, out: Array) -> Array:
    """How the next state moves with each gate's pre-activation, as (gates, steps, batch, size)."""
    new, reset, keep, state_new = (gates[:, gate] for gate in range(4))
    of_new, of_reset, of_keep, of_state_new = out
    update = 1 - keep
    # (1 - keep) (1 - new²)
    ops.multiply(new, new, out=of_new)
    of_new *= update
    ops.subtract(update, of_new, out=of_new)
    ops.multiply(of_new, reset, out=of_state_new)
    # of_new (1 - reset) reset state_new
    ops.subtract(of_new, of_state_new, out=of_reset)
    of_reset *= reset
    of_reset *= state_new
    # (before - new) keep (1 - keep)
    ops.subtract(before, new, out=of_keep)
    of_keep *= keep
    of_keep *= update
    return out


def _stretches(gates: Float[Tensor, "steps 4 batch size"]) -> list[slice]:
    steps, _, batch, size = gates.shape
    length = max(STRETCH_CELLS // (batch * size), 1) if gates.is_cpu else GPU_STRETCH
    return [slice(first, min(first + length, steps)) for first in range(0, steps, length)]


def _by_gate(weight: Float[Tensor, "inputs _"]) -> Float[Tensor, "3 inputs size"]:
    return weight.unflatten(1, (3, -1)).transpose(0, 1)
