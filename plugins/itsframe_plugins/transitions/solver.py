"""Fixed steps of torchdiffeq's methods, and the gradient through them."""

from collections.abc import Callable
from functools import cache, reduce
from operator import add
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchdiffeq._impl.odeint import SOLVERS

from itsframe_plugins.numpy_ops import Array

MOST_STAGES = 4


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
    length = length / substeps if substeps > 1 else length
    return advance(lambda point: length * field(point).tanh_(), state, solver, substeps)


def advance(slope: Callable[[Array], Array], state: Array, solver: str, steps: int) -> Array:
    """Take steps of length 1."""
    for _ in range(steps):
        state = state + _formula(solver)(lambda _, point, **__: slope(point), 0, 1, 1, state)[0]
    return state


def pull_back(pull: Callable[[Array], Array], gradient: Array, solver: str, steps: int) -> Array:
    """From the gradient after `advance` to that before it.

    `pull` goes from a slope's gradient to its point's, for each evaluation from last to first.
    """
    for _ in range(steps):
        later = [gradient]
        for uses in _uses(solver):
            terms = [later[user] if share == 1 else share * later[user] for user, share in uses]
            later.append(pull(reduce(add, terms)))
        gradient = reduce(add, later)
    return gradient


def stages(solver: str) -> int:
    """Evaluations of the slope in a step."""
    return len(_uses(solver))


@cache
def _formula(solver: str) -> Callable[..., tuple[Array, Array]]:
    """`odeint` takes longer to set up than to take a step."""
    return SOLVERS[solver](None, torch.zeros(0), atol=None)._step_func


@cache
def _uses(solver: str) -> list[list[tuple[int, float]]]:
    """Who adds what share of each slope, with slopes and users both counted from the step's end.

    A step whose slopes are unit vectors shows the shares in its points.
    """
    points: list[Array] = []

    def unit(point: Array) -> Array:
        points.append(point)
        return np.eye(MOST_STAGES)[len(points) - 1]

    end = advance(unit, np.zeros(MOST_STAGES), solver, 1)
    shares = np.array([end, *points[::-1]]).T[: len(points)][::-1].tolist()
    return [[(user, share) for user, share in enumerate(row) if share] for row in shares]
