"""Work on some series at a time, in bounded memory."""

from collections.abc import Callable

import torch
from jaxtyping import Int64
from torch import Tensor

from itsframe import Batch, Store

MOST_CELLS = 2**18  # small enough to stay in the processor's cache


def in_chunks(
    batch: Batch,
    compute: Callable[..., Tensor],
    cells: Int64[Tensor, " batch"] | int,
    *more: Tensor,
) -> Tensor:
    """`compute(batch, *more)`, a few series of like size at a time. Each takes so many `cells`."""
    sizes, order = (torch.zeros_like(batch.rows) + cells).sort(descending=True, stable=True)
    largest, first, parts = sizes.tolist(), 0, []
    while first < len(batch):
        last = first + max(MOST_CELLS // max(largest[first], 1), 1)
        rows, *rest = (column[order[first:last]] for column in (batch.rows, *more))
        parts.append(compute(Batch(batch.store, rows), *rest))
        first = last
    return torch.cat(parts)[order.argsort()]


def sample_of(store: Store, observations: int, fewest: int = 1) -> Batch:
    """Random series that hold about so many observations, or all of them."""
    size = observations // int(sum(store.profile.mean_counts) + 1) + fewest
    return next(Batch.split(store, size, shuffle=True))
