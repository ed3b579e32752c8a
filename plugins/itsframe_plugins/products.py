"""Matrix products, by whichever CPU library is fastest for their size and layout.

On AMD's AVX-512 processors MKL, which `@` uses, runs at half the speed of oneDNN or of NumPy.
"""

from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor
from torch.autograd.function import once_differentiable

from itsframe_plugins.numpy_ops import operations

HAS_ONEDNN = (
    torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
)
FEWEST_MULTIPLICATIONS, NARROWEST = 2**21, 16  # below either, leaving MKL saves nothing


def product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """`left @ right + bias` for matrices, with no gradient."""
    if not _slow_in_mkl(left, right):
        return left @ right if bias is None else torch.addmm(bias, left, right)
    if bias is None and not left.is_contiguous():  # oneDNN would copy it
        found = left.new_empty(len(left), right.shape[1])
        with operations(left) as ops:
            ops.matmul(ops.detach(left), ops.detach(right), out=ops.detach(found))
        return found
    # Given a weight with gaps between its rows, oneDNN is a thousand times slower.
    weight = right.T if right.T.is_contiguous() else right.contiguous().T
    return torch.ops.mkldnn._linear_pointwise(left, weight, bias, "none", [], "")


def affine_map(
    rows: Float[Tensor, "rows inputs"],
    weight: Float[Tensor, "inputs outputs"],
    bias: Float[Tensor, " outputs"] | None = None,
) -> Float[Tensor, "rows outputs"]:
    """The same, with gradients."""
    if _slow_in_mkl(rows, weight):
        return _AffineMap.apply(rows, weight, bias)
    return rows @ weight if bias is None else torch.addmm(bias, rows, weight)


def _slow_in_mkl(left: Tensor, right: Tensor) -> bool:
    if left.numel() * right.shape[1] < FEWEST_MULTIPLICATIONS or not (HAS_ONEDNN and left.is_cpu):
        return False
    return left.dtype == torch.float32 and min(len(left), *right.shape) >= NARROWEST


class _AffineMap(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(rows, weight)
        return product(rows, weight, bias)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows, weight = context.saved_tensors
        of_rows = product(gradient, weight.T) if context.needs_input_grad[0] else None
        of_bias = gradient.sum(0) if context.needs_input_grad[2] else None
        return of_rows, product(rows.T, gradient), of_bias
