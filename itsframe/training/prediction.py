"""A model's class logits for a store of series."""

import numpy as np
import torch

from itsframe.data.columns import Floats
from itsframe.errors import TrainingError
from itsframe.nn.batch import Batch
from itsframe.nn.model import Model
from itsframe.nn.store import Store

BATCH_OBSERVATIONS = 2**17
FEWEST_SERIES, MOST_SERIES = 32, 256


@torch.no_grad()
def logits(model: Model, store: Store, *, again: bool = False) -> Floats:
    """A row for each series. Unless the store will be used `again`, no table outlives its batch."""
    if model.training:
        model.eval()
    usual = BATCH_OBSERVATIONS // max(sum(store.profile.mean_counts), 1)
    size = int(min(max(usual, FEWEST_SERIES), MOST_SERIES))
    parts = (store.part(slice(first, first + size)) for first in range(0, len(store), size))
    stores = [store] if again or len(store) <= size else parts
    rows = torch.cat([model(batch) for part in stores for batch in Batch.split(part, size)])
    found = rows.cpu().double().numpy()
    if (broken := ~np.isfinite(found.max(axis=1))).any():
        raise TrainingError(
            f"The model's output is not finite for {broken.sum()} of {len(broken)} series, first "
            f"for '{store.series.ids[broken.argmax()]}'. If training diverged, lower "
            "--learning-rate."
        )
    return found
