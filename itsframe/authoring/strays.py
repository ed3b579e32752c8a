"""Finds, on any machine, the tensors that would be left on the CPU when a model is on a GPU."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves
from torch.utils.weak import WeakIdKeyDictionary

MOVES = Tensor.to, Tensor.type_as, Tensor.copy_, Tensor.cuda


class Strays(TorchFunctionMode):
    """A stray is made without `device=`, or is a plain attribute, which `Module.to` passes over."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self._strays = WeakIdKeyDictionary()
        self._mark([list(vars(module).values()) for module in model.modules()])
        for placed in *model.parameters(), *model.buffers():
            self._strays.pop(placed, None)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        keywords = kwargs or {}
        result = func(*args, **keywords)
        if func in MOVES or keywords.get("device") is not None:
            # On the CPU a move gives back the very same tensor.
            return result.view_as(result) if _is_in(result, self._strays) else result
        # A GPU's tensor may be indexed by a stray, or be combined with one that is a scalar.
        given = args[:1] if func in (Tensor.__getitem__, Tensor.__setitem__) else (args, keywords)
        tensors = [leaf for leaf in tree_leaves(given) if isinstance(leaf, Tensor)]
        strays = [tensor for tensor in tensors if tensor in self._strays]
        if len(strays) == len(tensors):
            self._mark(result)
        elif shapes := [tuple(stray.shape) for stray in strays if stray.dim()]:
            raise RuntimeError(f"{func.__name__} was given a CPU tensor of shape {shapes[0]}")
        return result

    def _mark(self, tree: object) -> None:
        for leaf in tree_leaves(tree):
            if isinstance(leaf, torch.Tensor):
                self._strays[leaf] = True


def _is_in(result: object, strays: WeakIdKeyDictionary) -> bool:
    return isinstance(result, Tensor) and result in strays
