from typing import final

from torch import Tensor

from itsframe import Batch, Options, Policy, Profile


@final
class Grid(Policy):
    def __init__(self, options: Options, profile: Profile, state_size: int, glimpses: int) -> None:
        super().__init__(options, profile, state_size, glimpses)
        self.glimpses = glimpses

    def forward(self, batch: Batch, glimpse: int, state: Tensor, context: Tensor | None) -> Tensor:
        return state.new_full((len(batch),), (glimpse + 0.5) / self.glimpses)
