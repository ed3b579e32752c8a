from typing import final

import torch
from torch import Tensor

from itsframe import Profile, Step, Timeline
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
        return self._advance(state, self.inputs(step), step.sampling.elapsed)

    def scan(self, state: Tensor, features: Tensor, timeline: Timeline) -> Tensor:
        inputs = torch.cat([features, *self.extras(timeline)], dim=2)
        columns = inputs, timeline.sampling.elapsed, timeline.active[..., None]
        for given, elapsed, active in zip(*(part.unbind(1) for part in columns), strict=True):
            state = self._advance(state, given, elapsed).where(active, state)
        return state

    def _advance(self, state: Tensor, inputs: Tensor, elapsed: Tensor) -> Tensor:
        solver, substeps = self.options.solver, self.options.substeps
        return self.gru(inputs, evolve(self.field, state, elapsed, solver, substeps))
