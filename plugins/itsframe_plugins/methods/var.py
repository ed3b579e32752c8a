from typing import final

import torch
from torch import Tensor, nn

from itsframe_plugins.methods import VarOptions
from itsframe_plugins.methods.granger import Forecaster, Granger


@final
class Lines(Forecaster):
    def __init__(self, channels: int, options: VarOptions) -> None:
        super().__init__(channels, options)
        self.links = nn.Parameter(torch.zeros(channels, 1, options.lags, channels))

    def predict(self, past: Tensor) -> Tensor:
        return self.links.flatten(1) @ past.flatten(0, 1)


@final
class Var(Granger):
    forecaster = Lines
