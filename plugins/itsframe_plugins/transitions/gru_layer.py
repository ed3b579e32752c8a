"""The GRU that every variant uses: one step under autograd, and a whole sequence by hand."""

from typing import Any, final

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from itsframe import Timeline
from itsframe_plugins.layers import affine
from itsframe_plugins.products import product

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
        rates: Float[Tensor, "steps batch size"] | None = None,
    ) -> Float[Tensor, "batch size"]:
        """The last state, given inputs `[features, *extras]`, of which extras get no gradient.

        Before each step the state is multiplied by exp(-relu(rates)).
        """
        padding = ~timeline.active.T[..., None] if timeline.may_be_padded else None
        weights = self.input_weight, self.input_bias, self.state_weight, self.state_bias
        if torch.is_grad_enabled():
            return _Recurrence.apply(features, state, rates, extras, padding, *weights)
        # With no history to keep, a stretch at a time stays in the processor's cache.
        length = max(STRETCH_ROWS // state.shape[0], FEWEST_STRETCH_STEPS)
        for start in range(0, features.shape[1], length):
            steps = slice(start, start + length)
            part, *extra_parts = (inputs[:, steps] for inputs in (features, *extras))
            fade, skip = (None if rows is None else rows[steps] for rows in (rates, padding))
            state = _Recurrence.apply(part, state, fade, extra_parts, skip, *weights)
        return state


class _Recurrence(torch.autograd.Function):
    """The loops hold only what depends on the step before; the rest is done for all at once."""

    @staticmethod
    def forward(
        context: Any,
        features: Tensor,
        state: Tensor,
        rates: Tensor | None,
        extras: list[Tensor],
        padding: Tensor | None,
        *weights: Tensor,
    ) -> Tensor:
        input_weight, input_bias, state_weight, state_bias = weights
        batch, steps, context.features = features.shape
        size, gated = state.shape[1], 2 * state.shape[1]
        inputs = torch.cat([part.transpose(0, 1) for part in (features, *extras)], 2).flatten(0, 1)
        decay = None if rates is None else rates.neg().clamp_(max=0).exp_()

        # `gates` ends up as [the candidate, reset, keep, the state's part of the candidate].
        # tanh(x) is taken as 2 sigmoid(2x) - 1, which some CPUs work out in half the time.
        weight, bias = (
            nn.functional.pad(torch.cat([2 * part[..., gated:], part[..., :gated]], -1), (0, size))
            for part in (input_weight, input_bias)
        )
        bias[size:] += state_bias
        gates = product(inputs, weight, bias).view(steps, batch, -1)
        new, reset, keep, state_new = gates.chunk(4, dim=2)
        if padding is not None:
            keep.masked_fill_(padding, torch.inf)
            decay = None if decay is None else decay.masked_fill_(padding, 1)

        states = inputs.new_empty(steps + 1, batch, size)
        states[0] = state
        rows, minus_one = states.unbind(), torch.full_like(state, -1)
        parts = gates[..., size:], gates[..., size:-size], reset, keep, state_new, new
        loop = zip(rows[:-1], rows[1:], _each(decay, steps), *parts, strict=True)
        for before, after, fade, all_t, both_t, reset_t, keep_t, state_new_t, new_t in loop:
            if fade is not None:
                before.mul_(fade)
            all_t.addmm_(before, state_weight)
            both_t.sigmoid_()
            new_t.addcmul_(reset_t, state_new_t, value=2).sigmoid_()
            torch.lerp(torch.add(minus_one, new_t, alpha=2, out=new_t), before, keep_t, out=after)
        context.padding = padding
        context.save_for_backward(inputs, rates, decay, input_weight, state_weight, gates, states)
        return rows[-1].clone()

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, rates, decay, input_weight, state_weight, gates, states = context.saved_tensors
        new, reset, keep, state_new = gates.chunk(4, dim=2)
        steps, batch, size = new.shape
        decayed = states[:-1]

        # How the next state moves with each pre-activation; the loop turns these into gradients.
        slopes = new.new_empty(steps, batch, 4, size)
        of_new, of_reset, of_keep, of_state_new = slopes.unbind(2)
        aten = torch.ops.aten
        aten.tanh_backward(torch.sub(keep.new_ones(()), keep, out=of_new), new, grad_input=of_new)
        torch.mul(of_new, state_new, out=of_reset)
        aten.sigmoid_backward(of_reset, reset, grad_input=of_reset)
        aten.sigmoid_backward(torch.sub(decayed, new, out=of_keep), keep, grad_input=of_keep)
        torch.mul(of_new, reset, out=of_state_new)

        of_state_side = slopes[:, :, 1:].flatten(2)
        of_decayed, transposed = torch.empty_like(decayed), state_weight.T.contiguous()
        loop = zip(slopes, of_state_side, keep, _each(decay, steps), of_decayed, strict=True)
        for slopes_t, of_state_side_t, keep_t, fade, of_decayed_t in reversed(list(loop)):
            slopes_t.mul_(gradient.unsqueeze(1))
            gradient = torch.mul(gradient, keep_t, out=of_decayed_t)
            gradient.addmm_(of_state_side_t, transposed)
            if fade is not None:
                gradient = gradient * fade

        of_rates = of_features = None
        if rates is not None:
            of_rates = of_decayed.mul_(decayed).neg_()
            aten.threshold_backward(of_rates, rates, 0, grad_input=of_rates)
            if context.padding is not None:
                of_rates.masked_fill_(context.padding, 0)
        # The input's side is in the order [new, reset, keep], one turn from that of its weights.
        slopes = slopes.view(steps * batch, -1)
        if context.needs_input_grad[0]:
            weight = nn.functional.pad(input_weight[: context.features].roll(size, 1), (0, size))
            of_features = product(slopes, weight.T).view(steps, batch, -1).transpose(0, 1)
        sums = slopes.sum(0)
        return (
            *(of_features, gradient, of_rates, None, None),
            product(inputs.T, slopes)[:, :-size].roll(-size, 1),
            sums[:-size].roll(-size),
            product(decayed.flatten(0, 1).T, slopes)[:, size:].contiguous(),
            sums[size:],
        )


def _each(decay: Tensor | None, steps: int) -> tuple[Tensor | None, ...]:
    return (None,) * steps if decay is None else decay.unbind()
