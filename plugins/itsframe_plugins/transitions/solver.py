from typing import Any

import torch
from torch import Tensor

from itsframe_plugins.transitions import SolverOptions


def solver_arguments(options: SolverOptions, steps: int, like: Tensor) -> dict[str, Any]:
    """The solvers have one clock for a whole batch, so it counts steps and not real time."""
    clock = torch.arange(steps * options.substeps + 1, device=like.device) / options.substeps
    # `perturb` keeps each stage of RK4 inside its own step, and so out of the padding.
    settings = {"grid_constructor": lambda *_: clock, "perturb": options.solver == "rk4"}
    return {"t": clock[:: clock.shape[0] - 1], "method": options.solver, "options": settings}
