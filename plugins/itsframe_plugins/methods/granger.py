"""What the methods share that predict each channel from the past of all of them."""

from abc import ABC, abstractmethod

import torch
from jaxtyping import Float
from torch import Tensor, nn

from itsframe import Links, Method, Panel
from itsframe_plugins.methods import VarOptions
from itsframe_plugins.methods.lasso import Network, descend, popularity

MOST_START_ROWS = 5000
FEWEST_OBSERVATIONS = 20  # of a target


class Forecaster(Network, ABC):
    """A target's own past enters linearly, and free of the penalty."""

    has_hubs = True

    def __init__(self, channels: int, options: VarOptions) -> None:
        super().__init__()
        self.lags = options.lags
        self.own = nn.Parameter(torch.zeros(channels, options.lags))
        self.level = nn.Parameter(torch.zeros(channels))
        self.register_buffer("free", torch.eye(channels))

    @abstractmethod
    def predict(
        self, past: Float[Tensor, "lags channels rows"]
    ) -> Float[Tensor, "targets rows"]: ...

    @torch.no_grad()
    def start(self, panel: Panel, rows: Tensor) -> None:
        """From each channel's own autoregression, which gradient steps would be slow to find."""
        past = nn.functional.pad(panel.past(rows, self.lags), (0, 1), value=1)
        past = (past * panel.observed[rows, :, None]).transpose(0, 1)
        gram = past.mT @ past + 0.1 * torch.eye(self.lags + 1, device=rows.device)
        fitted = torch.linalg.solve(gram, past.mT @ panel.values[rows].T[..., None])[..., 0]
        self.own.copy_(fitted[:, :-1])
        self.level.copy_(fitted[:, -1])

    def forward(self, panel: Panel, rows: Tensor) -> Tensor:
        """The sum of root mean squared errors, whose gradients ignore the noise's size."""
        past = panel.past(rows, self.lags).permute(2, 1, 0).contiguous()
        guess = self.predict(past) + (self.own.T[..., None] * past).sum(0) + self.level[:, None]
        observed = panel.observed[rows].T
        squares = ((guess - panel.values[rows].T) * observed).square().sum(1)
        return (squares / observed.sum(1).clamp(min=1) + 1e-4).sqrt().sum()


class Granger(Method, ABC):
    options: VarOptions
    forecaster: type[Forecaster]

    def links(self, panel: Panel) -> Links:
        """A score is the link's mean norm along the path, times its source's popularity.

        The lags are those that the heaviest penalty leaves.
        """
        network, norms = self.fit(panel, rows := panel.usable_rows())
        # The less a target is seen, the larger its links are by chance.
        seen = panel.observed[rows].sum(0)[:, None]
        weight = (seen / seen.max()).sqrt() * (seen >= FEWEST_OBSERVATIONS) * (1 - network.free)
        scores, lags = norms.norm(dim=2).mean(0) * weight, (norms[-1] > 0).sum(1) * (weight > 0)
        selects_lags = norms.shape[2] == self.options.lags
        return Links((scores * popularity(scores)).T, lags.T if selects_lags else None)

    def fit(self, panel: Panel, rows: Tensor) -> tuple[Forecaster, Tensor]:
        network = self.forecaster(panel.values.shape[1], self.options).to(panel.values.device)
        network.start(panel, rows[:: len(rows) // MOST_START_ROWS + 1])
        return network, descend(network, panel, rows, self.options)
