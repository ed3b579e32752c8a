from typing import final

from torch import Tensor

from itsframe import Batch, Imputer, Profile
from itsframe_plugins.receptors import SolvedOptions
from itsframe_plugins.receptors.solved import SolvedReceptor
from itsframe_plugins.transitions import CdeOptions
from itsframe_plugins.transitions.cde import Cde


@final
class CdeReceptor(SolvedReceptor):
    """The transition `cde`, started afresh at the edge of each window."""

    def __init__(self, options: SolvedOptions, profile: Profile, imputer: Imputer) -> None:
        super().__init__(options, profile, imputer)
        shared = CdeOptions(**options.model_dump(include={"size", "hidden", "solver"}))
        self.cde = Cde(shared, profile, imputer.size)

    def forward(self, batch: Batch, moment: Tensor) -> Tensor:
        window, cde = self.window(batch, moment), self.cde
        return cde.read(cde.follow(cde.initial(batch), self.imputer.along(window), window.sampling))
