from typing import final

from torch import Tensor
from torchdiffeq import odeint

from itsframe import Profile, Step
from itsframe_plugins.layers import TwoLayers
from itsframe_plugins.transitions import OdeGruOptions
from itsframe_plugins.transitions.gru_layer import GruLayer
from itsframe_plugins.transitions.recurrent import Recurrent
from itsframe_plugins.transitions.solver import solver_arguments


@final
class OdeGru(Recurrent):
    def __init__(self, options: OdeGruOptions, profile: Profile, input_size: int) -> None:
        super().__init__(options, profile, input_size)
        self.gru = GruLayer(self.input_size, self.size)
        self.field = TwoLayers(self.size, options.hidden, self.size)

    def forward(self, state: Tensor, step: Step) -> Tensor:
        def velocity(clock: Tensor, state: Tensor) -> Tensor:
            return step.sampling.elapsed * self.field(state).tanh()

        evolved = odeint(velocity, state, **solver_arguments(self.options, 1, state))[-1]
        return self.gru(self.inputs(step), evolved)
