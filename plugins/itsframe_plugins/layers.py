"""Small networks that several components use."""

import math
from typing import final

import torch
from jaxtyping import Float
from torch import Tensor, nn

from itsframe_plugins.products import affine_map

FEWEST_FOR_SIGMOID = 2**14
LOG2_E = math.log2(math.e)  # some CPUs take `exp2` in a quarter of the time of `exp`


@final
class TwoLayers(nn.Module):
    """Linear, ReLU, linear. At CAT's sizes, `nn.Linear`'s transposes are a real part of a step."""

    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.hidden_weight, self.hidden_bias = affine(inputs, hidden)
        self.output_weight, self.output_bias = affine(hidden, outputs)

    def forward(self, features: Float[Tensor, "batch inputs"]) -> Float[Tensor, "batch outputs"]:
        hidden = affine_map(features, self.hidden_weight, self.hidden_bias).relu_()
        return affine_map(hidden, self.output_weight, self.output_bias)


def affine(inputs: int, outputs: int, fan: int | None = None) -> tuple[nn.Parameter, nn.Parameter]:
    """A weight and a bias for `addmm`, drawn as torch draws its own for a layer of that fan-in."""
    bound = (fan or inputs) ** -0.5
    weight, bias = torch.empty(inputs, outputs), torch.empty(outputs)
    return nn.Parameter(weight.uniform_(-bound, bound)), nn.Parameter(bias.uniform_(-bound, bound))


def tanh_(values: Tensor) -> Tensor:
    """It overwrites `values`. On many of them, some CPUs take a sigmoid in a fifth of the time."""
    if values.numel() < FEWEST_FOR_SIGMOID or not values.is_cpu:
        return values.tanh_()
    return values.mul_(2).sigmoid_().mul(2).sub_(1)
