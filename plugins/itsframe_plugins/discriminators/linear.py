from typing import final

from torch import Tensor, nn

from itsframe import Discriminator, Options, Profile


@final
class Linear(Discriminator):
    def __init__(self, options: Options, profile: Profile, input_size: int) -> None:
        super().__init__(options, profile, input_size)
        self.layer = nn.Linear(input_size, len(profile.classes))

    def forward(self, features: Tensor) -> Tensor:
        return self.layer(features)
