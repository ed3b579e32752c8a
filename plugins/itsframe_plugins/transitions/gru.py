from typing import final

from torch import Tensor

from itsframe import Profile, Step, Timeline
from itsframe_plugins.transitions import RecurrentOptions
from itsframe_plugins.transitions.gru_layer import GruLayer
from itsframe_plugins.transitions.recurrent import Recurrent


@final
class Gru(Recurrent):
    def __init__(self, options: RecurrentOptions, profile: Profile, input_size: int) -> None:
        super().__init__(options, profile, input_size)
        self.gru = GruLayer(self.input_size, self.size)

    def forward(self, state: Tensor, step: Step) -> Tensor:
        return self.gru(self.inputs(step), state)

    def scan(self, state: Tensor, features: Tensor, timeline: Timeline) -> Tensor:
        return self.gru.scan(features, self.extras(timeline), state, timeline)
