from typing import final

import torch
from torch import Tensor, nn

from itsframe_plugins.methods import ClstmOptions
from itsframe_plugins.methods.granger import Forecaster, Granger

OUTPUT_NORM = 4.0  # the gates pass on about a quarter of an input


@final
class Lstms(Forecaster):
    """Each starts from rest, `lags` steps back. A source has one group of weights for all steps."""

    def __init__(self, channels: int, options: ClstmOptions) -> None:
        super().__init__(channels, options)
        size, gates = options.hidden, 4 * options.hidden
        self.links = nn.Parameter(0.03 * torch.randn(channels, gates, 1, channels))
        self.recurrent = nn.Parameter(torch.randn(channels, gates, size) * 0.3 / size**0.5)
        self.bias = nn.Parameter(0.3 * torch.randn(channels, gates, 1))
        self.output = nn.Parameter(torch.randn(channels, size, 1))
        self.tidy()

    def predict(self, past: Tensor) -> Tensor:
        hidden = cell = past.new_zeros(*self.output.shape[:2], past.shape[2])
        for step in reversed(past.unbind()):
            inputs = (self.links.view(-1, len(step)) @ step).view(*self.bias.shape[:2], -1)
            gates = torch.baddbmm(inputs + self.bias, self.recurrent, hidden)
            *switches, news = gates.chunk(4, dim=1)
            write, keep, show = (switch.sigmoid() for switch in switches)
            cell = keep * cell + write * news.tanh()
            hidden = show * cell.tanh()
        return (self.output * hidden).sum(1)

    def tidy(self) -> None:
        self.output.data *= OUTPUT_NORM / self.output.data.norm(dim=1, keepdim=True)


@final
class Clstm(Granger):
    forecaster = Lstms
