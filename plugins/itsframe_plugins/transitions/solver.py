from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torchdiffeq._impl.odeint import SOLVERS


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
    step, length = _one_step(solver), length / substeps if substeps > 1 else length
    for _ in range(substeps):
        state = state + step(lambda _, at, **__: length * field(at).tanh_(), 0, 1, 1, state)[0]
    return state


@cache
def _one_step(solver: str) -> Callable[..., tuple[Tensor, Tensor]]:
    """torchdiffeq's formula alone. `odeint` takes longer to set up than to take a step."""
    return SOLVERS[solver](None, torch.zeros(0), atol=None)._step_func
