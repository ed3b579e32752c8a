from typing import final

from torch import Tensor, nn

from itsframe import Batch, Profile, Step
from itsframe_plugins.transitions import RecurrentOptions
from itsframe_plugins.transitions.recurrent import Recurrent

State = tuple[Tensor, Tensor]  # the output and the cell


@final
class Lstm(Recurrent):
    def __init__(self, options: RecurrentOptions, profile: Profile, input_size: int) -> None:
        super().__init__(options, profile, input_size)
        self.cell = nn.LSTMCell(self.input_size, self.size)

    def initial(self, batch: Batch) -> State:
        return super().initial(batch), super().initial(batch)

    def forward(self, state: State, step: Step) -> State:
        return self.cell(self.inputs(step), state)

    def read(self, state: State) -> Tensor:
        return state[0]
