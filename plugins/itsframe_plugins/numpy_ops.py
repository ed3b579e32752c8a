"""A few of torch's operations, which on a CPU NumPy takes over.

In a loop over steps the arrays are small, so the cost is mostly that of calls and views. NumPy's is
under half of torch's. Code that is written on `ops` runs on any device.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeAlias, final

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor

Ops: TypeAlias = Any
"""`torch`, or `NumpyOps`."""
Array: TypeAlias = Any
"""What `ops.detach` makes of a tensor. They share their memory."""

HALF = np.array(0.5, np.float32)  # quicker to use than a number


@contextmanager
def operations(like: Tensor) -> Iterator[Ops]:
    if not suits_numpy(like):
        yield torch
        return
    # Like torch, NumPy must keep to the run's threads, and leave a NaN for the trainer to report.
    with _blas().limit(limits=torch.get_num_threads()), np.errstate(all="ignore"):
        yield NumpyOps


def suits_numpy(tensor: Tensor) -> bool:
    return tensor.is_cpu


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@final
class NumpyOps:
    matmul, maximum, tanh = np.matmul, np.maximum, np.tanh
    multiply, subtract = np.multiply, np.subtract

    @staticmethod
    def detach(tensor: Tensor) -> Array:
        return tensor.detach().numpy()

    @staticmethod
    def sigmoid_(values: Array) -> Array:
        values *= HALF
        np.tanh(values, out=values)
        values *= HALF
        values += HALF
        return values

    @staticmethod
    def lerp(start: Array, end: Array, weight: Array, *, out: Array) -> Array:
        """At a weight of 1 it is exactly `end`."""
        gap = start - end
        gap -= weight * gap
        return np.add(end, gap, out=out)
