from typing import final

from torch import Tensor, nn

from itsframe import Profile, Step, Timeline
from itsframe_plugins.products import affine_map
from itsframe_plugins.transitions import MaskedOptions
from itsframe_plugins.transitions.drift import Fade
from itsframe_plugins.transitions.gru_layer import GruLayer, padding_in
from itsframe_plugins.transitions.recurrent import Recurrent


@final
class GruDecay(Recurrent):
    def __init__(self, options: MaskedOptions, profile: Profile, input_size: int) -> None:
        super().__init__(options, profile, input_size)
        self.gru = GruLayer(self.input_size, self.size)
        self.rate = nn.Linear(len(profile.channels), self.size)
        # Small, so that the state starts with a long memory; positive, so that the ReLU passes a
        # gradient to every unit.
        nn.init.uniform_(self.rate.weight, 0, 0.1 / len(profile.channels))
        nn.init.zeros_(self.rate.bias)

    def forward(self, state: Tensor, step: Step) -> Tensor:
        decay = self.rate(step.sampling.since).relu().neg().exp_()
        return self.gru(self.inputs(step), state * decay)

    def scan(self, state: Tensor, features: Tensor, timeline: Timeline) -> Tensor:
        def fade(steps: slice) -> Fade:
            since = timeline.sampling.since[:, steps].transpose(0, 1)
            rates = affine_map(since.flatten(0, 1), self.rate.weight.T, self.rate.bias)
            rates, padding = rates.unflatten(0, since.shape[:2]), padding_in(timeline, steps)
            return Fade(rates if padding is None else rates.masked_fill(padding, 0))

        return self.gru.scan(features, self.extras(timeline), state, timeline, fade)
