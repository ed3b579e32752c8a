from typing import final

from torch import Tensor

from itsframe import Profile, Step
from itsframe_plugins.layers import TwoLayers
from itsframe_plugins.transitions import OdeGruOptions
from itsframe_plugins.transitions.gru_layer import GruLayer
from itsframe_plugins.transitions.recurrent import Recurrent
from itsframe_plugins.transitions.solver import evolve


@final
class OdeGru(Recurrent):
    def __init__(self, options: OdeGruOptions, profile: Profile, input_size: int) -> None:
        super().__init__(options, profile, input_size)
        self.gru = GruLayer(self.input_size, self.size)
        self.field = TwoLayers(self.size, options.hidden, self.size)

    def forward(self, state: Tensor, step: Step) -> Tensor:
        solver, substeps = self.options.solver, self.options.substeps
        evolved = evolve(self.field, state, step.sampling.elapsed, solver, substeps)
        return self.gru(self.inputs(step), evolved)
