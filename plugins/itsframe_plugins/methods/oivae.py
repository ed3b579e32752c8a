from typing import final

import torch
from torch import Tensor, nn

from itsframe import Links, Method, Panel
from itsframe_plugins.methods import OivaeOptions
from itsframe_plugins.methods.cmlp import Layer
from itsframe_plugins.methods.lasso import Network, descend

ENCODER_UNITS = 64
LEAST_NOISE = 0.1


@final
class Autoencoder(Network):
    """Each channel has its own decoder, whose sources are the factors."""

    def __init__(self, channels: int, options: OivaeOptions) -> None:
        super().__init__()
        self.skip = nn.Linear(2 * channels, 2 * options.factors)
        self.encoder = nn.Sequential(
            nn.Linear(2 * channels, ENCODER_UNITS),
            nn.ReLU(),
            nn.Linear(ENCODER_UNITS, 2 * options.factors),
        )
        self.decoders = Layer(channels, options.hidden, 1, options.factors)
        self.links = self.decoders.links
        self.register_buffer("free", torch.zeros(channels, options.factors))
        self.level, self.noise = (nn.Parameter(torch.zeros(channels, 1)) for _ in range(2))

    def forward(self, panel: Panel, rows: Tensor) -> Tensor:
        """Minus the evidence lower bound."""
        observed = panel.observed[rows]
        inputs = torch.cat([panel.values[rows] * observed, (~observed).float()], dim=1)
        mean, log_spread = (self.skip(inputs) + self.encoder(inputs)).chunk(2, dim=1)
        spread = log_spread.clamp(-6, 2).exp()
        factors = mean + spread * torch.randn_like(mean)
        divergence = ((mean.square() + spread.square()) / 2 - spread.log()).sum()
        noise = LEAST_NOISE + self.noise.exp()
        error = (self.decoders(factors.T) + self.level - panel.values[rows].T) / noise
        return (((error.square() / 2 + noise.log()) * observed.T).sum() + divergence) / len(rows)

    def tidy(self) -> None:
        self.decoders.tidy()


@final
class Oivae(Method):
    options: OivaeOptions

    def links(self, panel: Panel) -> Links:
        """Two channels score by the products of their links to each factor, either way round."""
        network = Autoencoder(panel.values.shape[1], self.options).to(panel.values.device)
        rows = torch.nonzero(panel.observed.any(1))[:, 0]
        norms = descend(network, panel, rows, self.options)[:, :, 0]
        return Links((norms @ norms.mT).mean(0))
