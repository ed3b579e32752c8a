from typing import final

from torch import Tensor

from itsframe import Discriminator, Profile
from itsframe_plugins.discriminators import MlpOptions
from itsframe_plugins.layers import TwoLayers


@final
class Mlp(Discriminator):
    def __init__(self, options: MlpOptions, profile: Profile, input_size: int) -> None:
        super().__init__(options, profile, input_size)
        self.layers = TwoLayers(input_size, options.hidden, len(profile.classes))

    def forward(self, features: Tensor) -> Tensor:
        return self.layers(features)
