from typing import final

import torch
from torch import Tensor

from itsframe import Batch, Imputer, Profile
from itsframe_plugins.layers import TwoLayers
from itsframe_plugins.receptors import SolvedOptions
from itsframe_plugins.receptors.solved import SolvedReceptor
from itsframe_plugins.transitions.gru_layer import GruLayer
from itsframe_plugins.transitions.solver import evolve


@final
class Ode(SolvedReceptor):
    """The state follows an ODE, and a GRU updates it after each step that holds observations."""

    def __init__(self, options: SolvedOptions, profile: Profile, imputer: Imputer) -> None:
        super().__init__(options, profile, imputer)
        self.field = TwoLayers(self.size, options.hidden, self.size)
        self.gru = GruLayer(imputer.size + 2 * len(profile.channels), self.size)

    def forward(self, batch: Batch, moment: Tensor) -> Tensor:
        window = self.window(batch, moment)
        seen = window.sampling
        inputs = torch.cat([self.imputer.along(window), seen.mean, seen.mask], dim=2)
        observed = seen.mask.amax(dim=2, keepdim=True)
        # Time is counted in windows, so that the field has as much effect at any width.
        lengths = seen.elapsed / self.width
        state = inputs.new_zeros(len(batch), self.size)
        steps = zip(lengths.unbind(1), inputs.unbind(1), observed.unbind(1), strict=True)
        for number, (length, features, update) in enumerate(steps):
            if number:
                state = evolve(self.field, state, length, self.options.solver)
            state = state.lerp(self.gru(features, state), update)
        return state
