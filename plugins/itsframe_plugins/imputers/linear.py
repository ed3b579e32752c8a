from typing import final

from torch import Tensor

from itsframe import Batch, Imputer, Options, Profile


@final
class LinearImputer(Imputer):
    fixed = interpolates = True

    def __init__(self, options: Options, profile: Profile) -> None:
        super().__init__(options, profile)
        self.size = len(profile.channels)

    def forward(self, batch: Batch, times: Tensor) -> Tensor:
        return batch.interpolate(times)
