"""dz = tanh(field(z)) dX over many steps, without autograd. An ODE's path X is time alone."""

from functools import partial
from itertools import count
from typing import Any, final

import torch
from jaxtyping import Float
from torch import Tensor
from torch.autograd.function import once_differentiable

from itsframe_plugins.layers import TwoLayers
from itsframe_plugins.numpy_ops import Array, Ops, operations
from itsframe_plugins.products import product
from itsframe_plugins.transitions import SolverOptions
from itsframe_plugins.transitions.drift import Drift, Move
from itsframe_plugins.transitions.solver import advance, pull_back, stages


@final
class Flow(Drift):
    """In each step the path makes one straight move."""

    def __init__(
        self, field: TwoLayers, options: SolverOptions, moves: Float[Tensor, "steps batch path"]
    ) -> None:
        self.solver, self.substeps = options.solver, options.substeps
        self.moves = (moves / self.substeps).contiguous()
        self.weights = field.hidden_weight, field.output_weight
        self.biases = field.hidden_bias, field.output_bias
        self.sources = (self.moves, *self.weights, *self.biases)
        (self.steps, self.batch, self.path), size = moves.shape, len(field.hidden_weight)
        # Each evaluation of the field is kept, if a gradient may be asked for.
        slots = self.steps * self.substeps * stages(self.solver) if torch.is_grad_enabled() else 1
        self.points, self.hidden, self.matrices = (
            moves.new_empty(slots, self.batch, width)
            for width in (size, options.hidden, self.path * size)
        )
        self.history = self.points, self.hidden, self.matrices

    def follow(self, state: Float[Tensor, "batch size"]) -> Float[Tensor, "batch size"]:
        """Where all the steps lead, with no update between them."""
        return _Follow.apply(self, state, *self.sources)

    def forward(self, ops: Ops) -> Move:
        hidden_weight, output_weight = map(ops.detach, self.weights)
        hidden_bias, output_bias = (ops.detach(b.repeat(self.batch, 1)) for b in self.biases)
        points, hiddens, matrices = map(ops.detach, (self.points, self.hidden, self.matrices))
        moves, zeros = map(ops.detach, (self.moves, torch.zeros_like(self.hidden[0])))
        evaluations = count()

        def slope(move: Array, point: Array) -> Array:
            slot = next(evaluations) % len(points)
            points[slot] = point
            hidden = ops.matmul(point, hidden_weight, out=hiddens[slot])
            hidden += hidden_bias
            ops.maximum(hidden, zeros, out=hidden)
            matrix = ops.matmul(hidden, output_weight, out=matrices[slot])
            matrix += output_bias
            ops.tanh(matrix, out=matrix)
            if self.path == 1:
                return matrix * move
            return (move[:, None] @ matrix.reshape(self.batch, self.path, -1))[:, 0]

        def push(step: int, state: Array) -> None:
            state[:] = advance(partial(slope, moves[step]), state, self.solver, self.substeps)

        return push

    def backward(self, ops: Ops) -> Move:
        # The last two start as local slopes, and the loop turns them into gradients.
        self.of_slopes, self.of_hidden = torch.empty_like(self.points), self.hidden.sign()
        self.of_outputs = torch.ops.aten.tanh_backward(
            self.moves[:, None, :, :, None], self._by_step(self.matrices)
        ).flatten(0, 1)
        hidden_weight, output_weight = (ops.detach(w.T.contiguous()) for w in self.weights)
        of_slopes, of_hiddens = map(ops.detach, (self.of_slopes, self.of_hidden))
        of_outputs, slots = ops.detach(self.of_outputs), reversed(range(len(self.points)))

        def through_field(of_slope: Array) -> Array:
            slot = next(slots)
            of_slopes[slot], of_output, of_hidden = of_slope, of_outputs[slot], of_hiddens[slot]
            of_output *= of_slope[:, None]
            of_hidden *= of_output.reshape(self.batch, -1) @ output_weight
            return of_hidden @ hidden_weight

        def pull(_: int, gradient: Array) -> None:
            gradient[:] = pull_back(through_field, gradient, self.solver, self.substeps)

        return pull

    def gradients(self, moved: Tensor | None = None) -> tuple[Tensor | None, ...]:
        """It has no use for `moved`, as it keeps every point at which it took a slope."""
        of_moves = None
        if self.moves.requires_grad:
            parts = self._by_step(self.matrices) * self._by_step(self.of_slopes)
            of_moves = parts.sum(dim=(1, 4))
        of_weights, of_biases = [], []
        for inputs, of_outputs in (self.points, self.of_hidden), (self.hidden, self.of_outputs):
            rows = of_outputs.view(len(inputs) * self.batch, -1)
            of_weights.append(product(inputs.flatten(0, 1).T, rows))
            of_biases.append(rows.sum(0))
        return of_moves, *of_weights, *of_biases

    def _by_step(
        self, kept: Float[Tensor, "slots batch _"]
    ) -> Float[Tensor, "steps evaluations batch _ size"]:
        return kept.unflatten(0, (self.steps, -1)).unflatten(-1, (-1, self.points.shape[-1]))


class _Follow(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, flow: Flow, state: Tensor, *_: Tensor) -> Tensor:
        with operations(state) as ops:
            state = _through(ops, flow.forward(ops), range(flow.steps), state)
        context.drift = flow
        context.save_for_backward(*flow.history, *flow.sources)
        return state

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        flow, _ = context.drift, context.saved_tensors  # which raises if any has changed
        with operations(gradient) as ops:
            gradient = _through(ops, flow.backward(ops), range(flow.steps)[::-1], gradient)
        return None, gradient, *flow.gradients()


def _through(ops: Ops, move: Move, steps: range, first: Tensor) -> Tensor:
    moved = first.clone()
    array = ops.detach(moved)
    for step in steps:
        move(step, array)
    return moved
