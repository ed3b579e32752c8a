from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torchdiffeq import odeint


def solver_arguments(solver: str, steps: int, substeps: int, like: Tensor) -> dict[str, Any]:
    """The solvers have one clock for a whole batch, so it counts steps and not real time."""
    clock = torch.arange(steps * substeps + 1, device=like.device) / substeps
    # `perturb` keeps each stage of RK4 inside its own step, and so out of the padding.
    settings = {"grid_constructor": lambda *_: clock, "perturb": solver == "rk4"}
    return {"t": clock[:: clock.shape[0] - 1], "method": solver, "options": settings}


def evolve(
    field: Callable[[Tensor], Tensor], state: Tensor, length: Tensor, solver: str, substeps: int = 1
) -> Tensor:
    """Follow dh/dt = tanh(field(h)), each row for its own length of time."""
    arguments = solver_arguments(solver, 1, substeps, state)
    return odeint(lambda clock, state: length * field(state).tanh(), state, **arguments)[-1]
