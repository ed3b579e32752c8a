"""dz = f(z) dX, where X runs straight from step to step through [time, counts, features]."""

from typing import NamedTuple, final

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torchcde import cdeint

from itsframe import Batch, Profile, Sampling, Step, Timeline, Transition
from itsframe_plugins.layers import TwoLayers, tanh_
from itsframe_plugins.transitions import CdeOptions
from itsframe_plugins.transitions.flow import Flow
from itsframe_plugins.transitions.solver import solver_arguments

FIRST_FIELD = 0.1


class State(NamedTuple):
    hidden: Tensor
    features: Tensor | None
    """The last step's, or None before the first."""


class Moves(NamedTuple):
    """A path, as torchcde asks for it."""

    rows: tuple[Tensor, ...]

    def derivative(self, clock: Tensor) -> Tensor:
        return self.rows[int(clock)]


@final
class Cde(Transition):
    usual_counts: Tensor

    def __init__(self, options: CdeOptions, profile: Profile, input_size: int) -> None:
        super().__init__(options, profile, input_size)
        self.size = options.size
        path_size = 1 + len(profile.channels) + input_size
        self.start = nn.Linear(path_size, self.size)
        self.field = TwoLayers(self.size, options.hidden, path_size * self.size)
        # A field of the usual size turns a long noisy path into a random walk of the state.
        self.field.output_weight.data *= FIRST_FIELD
        # Like time, a channel's count then runs from 0 to about 1.
        usual_counts = torch.tensor(profile.mean_counts).clamp(min=1)
        self.register_buffer("usual_counts", usual_counts, persistent=False)

    def initial(self, batch: Batch) -> State:
        return State(torch.zeros(len(batch), self.size, device=batch.device), None)

    def forward(self, state: State, step: Step) -> State:
        sampling = Sampling(*(part[:, None] for part in step.sampling))
        return self.follow(state, step.features[:, None], sampling)

    def scan(self, state: State, features: Tensor, timeline: Timeline) -> State:
        if timeline.may_be_padded:
            last = timeline.active.cumsum(dim=1) - 1  # in the padding, the path stands still
            features = features.gather(1, last[..., None].expand_as(features))
        hidden, moves = self._path(state, features, timeline.sampling)
        if len(moves):
            hidden = Flow(self.field, self.options, moves).follow(hidden)
        return State(hidden, features[:, -1])

    def read(self, state: State) -> Tensor:
        return state.hidden

    def prod(
        self, clock: Tensor, hidden: Float[Tensor, "batch size"], move: Float[Tensor, "batch path"]
    ) -> Float[Tensor, "batch size"]:
        """f(z) dX, under the name that torchcde looks for."""
        matrix = tanh_(self.field(hidden)).view(hidden.shape[0], -1, self.size)
        return torch.bmm(move.unsqueeze(1), matrix).squeeze(1)

    def follow(self, state: State, features: Tensor, sampling: Sampling) -> State:
        """By torchcde, under autograd."""
        hidden, moves = self._path(state, features, sampling)
        if len(moves):
            solver = solver_arguments(
                self.options.solver, len(moves), self.options.substeps, hidden
            )
            hidden = cdeint(Moves(moves.unbind()), self, hidden, adjoint=False, **solver)[:, -1]
        return State(hidden, features[:, -1])

    def _path(
        self, state: State, features: Tensor, sampling: Sampling
    ) -> tuple[Float[Tensor, "batch size"], Float[Tensor, "steps batch path"]]:
        """Where z starts, and the path's moves from there."""
        hidden, previous = state
        origin = torch.zeros_like(features[:, 0]) if previous is None else previous
        changes = features.diff(dim=1, prepend=origin[:, None])
        path = [sampling.elapsed, sampling.counts / self.usual_counts, changes]
        moves = torch.cat(path, dim=2).transpose(0, 1)
        return (self.start(moves[0]), moves[1:]) if previous is None else (hidden, moves)
