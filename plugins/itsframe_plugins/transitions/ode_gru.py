from typing import final

from torch import Tensor

from itsframe import Profile, Step, Timeline
from itsframe_plugins.layers import TwoLayers
from itsframe_plugins.transitions import OdeGruOptions
from itsframe_plugins.transitions.flow import Flow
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

    def scan(self, state: Tensor, features: Tensor, timeline: Timeline) -> Tensor:
        def flow(steps: slice) -> Flow:
            elapsed = timeline.sampling.elapsed[:, steps]
            return Flow(self.field, self.options, elapsed.transpose(0, 1))

        return self.gru.scan(features, self.extras(timeline), state, timeline, flow)
