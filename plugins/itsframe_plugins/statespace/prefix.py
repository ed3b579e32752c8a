"""Running combinations of a sequence, in logarithmically many vectorised steps."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

Parts = Sequence[Tensor]


def prefixes(combine: Callable[[Parts, Parts], Parts], elements: Parts) -> Parts:
    """Each element combined with all before it, along the first axis. `combine` is associative."""
    length = len(elements[0])
    if length < 2:
        return elements
    pairs = combine([part[:-1:2] for part in elements], [part[1::2] for part in elements])
    odd = prefixes(combine, pairs)
    even = combine([part[: (length - 1) // 2] for part in odd], [part[2::2] for part in elements])
    woven = [torch.empty_like(part) for part in elements]
    for whole, part, at_odd, at_even in zip(woven, elements, odd, even, strict=True):
        whole[:1], whole[1::2], whole[2::2] = part[:1], at_odd, at_even
    return woven
