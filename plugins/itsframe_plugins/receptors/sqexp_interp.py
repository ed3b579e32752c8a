from typing import final

import torch
from jaxtyping import Float
from torch import Tensor, nn

from itsframe import Batch, Imputer, Profile, Receptor
from itsframe_plugins.layers import two_layers
from itsframe_plugins.receptors import SqexpInterpOptions
from itsframe_plugins.receptors.density import Density
from itsframe_plugins.receptors.lattice import Edges, Lattice, Views

FEWEST_POINTS, MOST_POINTS = 8, 100


@final
class SqexpInterp(Receptor):
    def __init__(self, options: SqexpInterpOptions, profile: Profile, imputer: Imputer) -> None:
        super().__init__(options, profile, imputer)
        self.size, self.width = options.size, options.width
        channels = len(profile.channels)
        typical = round(max(profile.mean_counts) * options.width)
        points = options.points or min(max(typical, FEWEST_POINTS), MOST_POINTS)
        self.lattice = lattice = Lattice(points, options.width)

        self.density = Density(options, profile) if options.density else None
        signals = [(imputer, imputer.size), *([(self.density, channels)] if self.density else [])]
        self.views = nn.ModuleList(
            Views(lattice, signal.forward, size, options.scales, fixed=_learns_nothing(signal))
            for signal, size in signals
        )
        self.edges = Edges(lattice, channels) if imputer.interpolates else None
        inputs = options.scales * sum(size for _, size in signals) * points
        self.layers = two_layers(inputs, options.hidden, options.size).append(nn.ReLU())

    def forward(self, batch: Batch, moment: Tensor) -> Tensor:
        return self.layers(self.look(batch, moment).flatten(1))

    def look(
        self, batch: Batch, moment: Float[Tensor, " batch"]
    ) -> Float[Tensor, "batch scales features points"]:
        """The imputer's features, then the densities.

        They are exact at a lattice position. Between two they are blended, which keeps them
        continuous and differentiable in the moment.
        """
        place = moment * self.lattice.resolution
        position = place.long()
        pairs = torch.cat([views.read(batch, position) for views in self.views], dim=3)
        if self.edges is not None:
            fine_values = pairs[:, :, 0, : self.imputer.size]
            fine_values.copy_(self.edges.hold(batch, position, fine_values))
        left, right = pairs.unbind(1)
        return torch.lerp(left, right, place.frac().view(-1, 1, 1, 1))


def _learns_nothing(module: nn.Module) -> bool:
    return not any(weight.requires_grad for weight in module.parameters())
