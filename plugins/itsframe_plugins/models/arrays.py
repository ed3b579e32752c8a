"""From batches to the NumPy arrays that classical libraries take."""

from collections.abc import Callable
from typing import Any, TypeGuard

import torch
from numpy.typing import NDArray
from torch import Tensor

from itsframe import Batch, Store


def collect(store: Store, compute: Callable[[Batch], Tensor]) -> tuple[NDArray[Any], NDArray[Any]]:
    """`compute` for every series, and their labels, less any of a class unseen in training."""
    rows = torch.cat([compute(batch).cpu() for batch in Batch.split(store, 256)]).numpy()
    labels = store.labels.cpu().numpy()
    known = labels < len(store.profile.classes)
    return rows[known], labels[known]


def can_validate(store: Store | None) -> TypeGuard[Store]:
    return store is not None and bool((store.labels < len(store.profile.classes)).any())


def draw_seed() -> int:
    """A seed for another library, which follows from the run's."""
    return int(torch.randint(2**31 - 1, ()))
