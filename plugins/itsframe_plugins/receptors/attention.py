from typing import final

import torch
from jaxtyping import Float
from torch import Tensor, nn

from itsframe import Batch, Imputer, Profile, Receptor
from itsframe_plugins.layers import TwoLayers
from itsframe_plugins.receptors import AttentionOptions

ABSENT = -1e4  # the score of padding
FIRST_GAIN = 6.0


@final
class Attention(Receptor):
    """Learned queries attend to each channel's observations, by their time from the moment."""

    def __init__(self, options: AttentionOptions, profile: Profile, imputer: Imputer) -> None:
        super().__init__(options, profile, imputer)
        self.size, self.width = options.size, options.width
        self.length = options.observations or profile.resolution(1.5 * options.width, 8, 256)
        pairs = options.frequencies
        frequencies = torch.linspace(0.5, options.queries / 2, pairs) * torch.pi / 2
        self.frequency = nn.Parameter(frequencies.repeat(2))
        self.phase = nn.Parameter(torch.tensor([0, torch.pi / 2]).repeat_interleave(pairs))
        # At first each query attends around its own place in the window, and not to all of it.
        places = torch.linspace(-1, 1, 2 * options.queries + 1)[1::2]
        self.queries = nn.Parameter(self.embed(places).detach().T.contiguous() * FIRST_GAIN / pairs)
        inputs = len(profile.channels) * (options.queries + 1)
        self.layers = TwoLayers(inputs, options.hidden, options.size)

    def forward(self, batch: Batch, moment: Tensor) -> Tensor:
        return self.layers(self.look(batch, moment).flatten(1)).relu_()

    def look(
        self, batch: Batch, moment: Float[Tensor, " batch"]
    ) -> Float[Tensor, "batch channels features"]:
        """What each query finds, or 0 in an empty window; then how full the window is."""
        reach = self.width / 2
        seen = batch.padded(moment - reach, moment + reach, length=self.length)
        scores = self.embed((seen.time - moment[:, None, None]) / reach) @ self.queries
        weights = (scores.mT + ABSENT * ~seen.mask[:, :, None]).softmax(dim=-1)
        found = (weights * seen.value[:, :, None]).sum(dim=-1)
        return torch.cat([found, seen.mask.sum(dim=-1, keepdim=True) / self.length], dim=-1)

    def embed(self, places: Float[Tensor, "*places"]) -> Float[Tensor, "*places embedding"]:
        """The window's places run from -1 to 1."""
        return torch.addcmul(self.phase, places[..., None], self.frequency).sin()
