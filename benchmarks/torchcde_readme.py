"""A neural CDE as torchcde's README builds one. As a plugin, it can be trained beside `ncde`."""

from typing import ClassVar

import torch
import torchcde
from torch import nn

from itsframe import Model, Schedule
from itsframe_plugins.models import RECORDS
from itsframe_plugins.transitions import CdeOptions
from itsframe_plugins.transitions.cde import FIRST_FIELD

NCDE = next(record for record in RECORDS if record.name == "ncde")


def with_gaps(batch, grid):
    """The (series, steps, channels) array with NaN that the peers take."""
    sampling = Schedule(grid, False)(batch).sampling
    return sampling.mean.where(sampling.mask > 0, torch.nan)


class Field(nn.Module):
    def __init__(self, path, size, hidden):
        super().__init__()
        layers = nn.Linear(size, hidden), nn.ReLU(), nn.Linear(hidden, size * path), nn.Tanh()
        self.layers = nn.Sequential(*layers, nn.Unflatten(1, (size, path)))

    def forward(self, clock, z):
        return self.layers(z)


class ReadmeCde(nn.Module):
    """Hermite coefficients, a cubic spline, and RK4 with a step from each knot to the next."""

    def __init__(self, path, options, classes):
        super().__init__()
        self.start, self.head = nn.Linear(path, options.size), nn.Linear(options.size, classes)
        self.field = Field(path, options.size, options.hidden)

    @staticmethod
    def prepare(gaps, usual_counts):
        time = torch.linspace(0, 1, gaps.shape[1]).expand(len(gaps), -1)[..., None]
        path = torch.cat([time, (~gaps.isnan()).cumsum(1) / usual_counts, gaps], dim=2)
        return torchcde.hermite_cubic_coefficients_with_backward_differences(path)

    def forward(self, coefficients):
        path = torchcde.CubicSpline(coefficients)
        solver = {"adjoint": False, "method": "rk4", "options": {"step_size": 1}}
        first = self.start(path.evaluate(path.interval[0]))
        return self.head(torchcde.cdeint(path, self.field, first, path.interval, **solver)[:, -1])


class TorchcdeReadme(Model):
    """`ReadmeCde` under our trainer, to compare accuracy. It gets `ncde`'s head and settings."""

    recipe: ClassVar = {k: v for k, v in NCDE.recipe.items() if k not in ("imputer", "transition")}

    def __init__(self, options, profile, parts):
        super().__init__(options, profile, parts)
        self.grid, sizes = profile.resolution(1, 8, 200), CdeOptions()
        self.cde = ReadmeCde(1 + 2 * len(profile.channels), sizes, 1)
        self.cde.head = nn.Identity()
        self.cde.field.layers[2].weight.data *= FIRST_FIELD
        self.head = parts.build("discriminator", sizes.size + profile.covariates)

    def coefficients(self, batch):
        usual_counts = torch.tensor(self.profile.mean_counts).clamp(min=1)
        return ReadmeCde.prepare(with_gaps(batch, self.grid), usual_counts)

    def forward(self, batch):
        state = self.cde(batch.table(self.coefficients))
        return self.head(torch.cat([state, batch.covariates], dim=1))
