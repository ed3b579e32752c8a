from itertools import groupby
from statistics import fmean
from typing import final

import torch
from jaxtyping import Float
from torch import Tensor, nn

from itsframe import Batch, Imputer, Profile, Receptor
from itsframe_plugins.layers import TwoLayers
from itsframe_plugins.receptors import SqexpInterpOptions
from itsframe_plugins.receptors.density import Density
from itsframe_plugins.receptors.lattice import Edges, Lattice, Views

FEWEST_POINTS, MOST_POINTS = 8, 100


@final
class SqexpInterp(Receptor):
    def __init__(self, options: SqexpInterpOptions, profile: Profile, imputer: Imputer) -> None:
        super().__init__(options, profile, imputer)
        self.size, self.width = options.size, options.width
        counts = profile.mean_counts
        usual = round(options.width * max(*counts, 2 * fmean(counts)))
        points = options.points or min(max(usual, FEWEST_POINTS), MOST_POINTS)
        self.lattice = lattice = Lattice(points, options.width)

        self.density = Density(options, profile) if options.density else None
        signals: list[Imputer | Density] = [imputer, *filter(None, [self.density])]
        self.views = nn.ModuleList(
            Views(lattice, [signal.forward for signal in group], options.scales, fixed=fixed)
            for fixed, group in groupby(signals, lambda signal: signal.fixed)
        )
        self.edges = Edges(lattice) if imputer.interpolates else None
        features = imputer.size + len(profile.channels) * options.density
        inputs = features * options.scales * points
        self.layers = TwoLayers(inputs, options.hidden, options.size)

    def forward(self, batch: Batch, moment: Tensor) -> Tensor:
        return self.layers(self.look(batch, moment).flatten(1)).relu_()

    def look(
        self, batch: Batch, moment: Float[Tensor, " batch"]
    ) -> Float[Tensor, "batch scales features points"]:
        """The imputer's features, then the densities.

        They are exact at a lattice position. Between two they are blended, which keeps them
        continuous and differentiable in the moment.
        """
        place = moment * self.lattice.resolution
        position = place.long()
        reads = [views(batch, position) for views in self.views]
        pairs = reads[0] if len(reads) == 1 else torch.cat(reads, dim=3)
        if (edges := self.edges) is not None:
            edges.hold(batch, position, pairs.select(2, 0).narrow(2, 0, len(self.profile.channels)))
        left, right = pairs.unbind(1)
        return torch.lerp(left, right, place.frac().view(-1, 1, 1, 1))
