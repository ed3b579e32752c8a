from typing import NamedTuple, final

import torch
from torch import Tensor

from itsframe import Batch, Options, Profile, Step, Transition

UNSEEN = -30.0


class State(NamedTuple):
    peak: Tensor
    """Each feature's soft maximum so far."""
    side: Tensor
    """Whether that came before the first step's time (-1), at it (0) or after it (+1)."""
    time: Tensor
    first_time: Tensor
    """Negative until there is a step."""


@final
class Strongest(Transition):
    """Nothing is forgotten and nothing is learned, so steps that find nothing do no harm."""

    def __init__(self, options: Options, profile: Profile, input_size: int) -> None:
        super().__init__(options, profile, input_size)
        self.input_size, self.size = input_size, 3 * input_size

    def initial(self, batch: Batch) -> State:
        zeros = torch.zeros(len(batch), self.input_size, device=batch.device)
        return State(zeros + UNSEEN, zeros, zeros, zeros[:, :1] - 1)

    def forward(self, state: State, step: Step) -> State:
        time = step.time[:, None]
        first_time = state.first_time.where(state.first_time >= 0, time)
        weight = (step.features - state.peak).sigmoid()
        side = (time - first_time).round(decimals=5).sign()  # the same time, however it was rounded
        return State(
            torch.logaddexp(state.peak, step.features),
            state.side.lerp(side, weight),
            state.time.lerp(2 * time - 1, weight),
            first_time,
        )

    def read(self, state: State) -> Tensor:
        return torch.cat([state.peak, state.side, state.time], dim=1)
