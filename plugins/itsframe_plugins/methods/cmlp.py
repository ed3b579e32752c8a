from typing import final

import torch
from jaxtyping import Float
from torch import Tensor, nn

from itsframe_plugins.methods import NetworkOptions
from itsframe_plugins.methods.granger import Forecaster, Granger

OUTPUT_NORM = 1.5  # about half of the units pass on an input


@final
class Layer(nn.Module):
    """For each target, one hidden layer and one output."""

    def __init__(self, targets: int, hidden: int, lags: int, sources: int) -> None:
        super().__init__()
        self.links = nn.Parameter(0.03 * torch.randn(targets, hidden, lags, sources))
        self.bias = nn.Parameter(0.5 * torch.randn(targets, hidden, 1))
        self.output = nn.Parameter(torch.randn(targets, hidden, 1))
        self.tidy()

    def forward(self, inputs: Float[Tensor, "inputs rows"]) -> Float[Tensor, "targets rows"]:
        hidden = torch.addmm(self.bias.view(-1, 1), self.links.view(-1, len(inputs)), inputs)
        return (self.output.mT @ hidden.relu_().view(*self.bias.shape[:2], -1))[:, 0]

    def tidy(self) -> None:
        self.output.data *= OUTPUT_NORM / self.output.data.norm(dim=1, keepdim=True)


@final
class Perceptrons(Forecaster):
    def __init__(self, channels: int, options: NetworkOptions) -> None:
        super().__init__(channels, options)
        self.layer = Layer(channels, options.hidden, options.lags, channels)
        self.links = self.layer.links

    def predict(self, past: Tensor) -> Tensor:
        return self.layer(past.flatten(0, 1))

    def tidy(self) -> None:
        self.layer.tidy()


@final
class Cmlp(Granger):
    forecaster = Perceptrons
