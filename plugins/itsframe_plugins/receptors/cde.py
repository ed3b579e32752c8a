from typing import final

import torch
from torch import Tensor

from itsframe import Batch, Imputer, Profile
from itsframe_plugins.receptors import SolvedOptions
from itsframe_plugins.receptors.solved import SolvedReceptor
from itsframe_plugins.transitions import CdeOptions
from itsframe_plugins.transitions.cde import Cde

INTEGRAL_GAIN = 8.0


@final
class CdeReceptor(SolvedReceptor):
    """The transition `cde`, started afresh at the edge of each window."""

    def __init__(self, options: SolvedOptions, profile: Profile, imputer: Imputer) -> None:
        super().__init__(options, profile, imputer)
        shared = CdeOptions(**options.model_dump(include={"size", "hidden", "solver"}))
        self.cde = Cde(shared, profile, 2 * imputer.size)

    def forward(self, batch: Batch, moment: Tensor) -> Tensor:
        window, cde = self.window(batch, moment), self.cde
        features = self.imputer.along(window)
        # A CDE responds only to changes. The running integral lets it respond to levels too.
        share = window.time.diff(prepend=window.time[:, :1])[..., None] / self.width
        path = torch.cat([features, (features * share * INTEGRAL_GAIN).cumsum(dim=1)], dim=2)
        return cde.read(cde.follow(cde.initial(batch), path, window.sampling))
