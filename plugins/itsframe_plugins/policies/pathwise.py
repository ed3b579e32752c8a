from typing import final

import torch
from torch import Tensor

from itsframe_plugins.policies.normal import NormalPolicy


@final
class Pathwise(NormalPolicy):
    """Cross-entropy alone trains it, through the glimpse's dependence on its moment."""

    def draw(self, state: Tensor) -> Tensor:
        mean = self.mean(state)
        weighted = mean.detach().lerp(mean, self.options.weight)  # the same, with a scaled gradient
        return weighted + self.options.spread * torch.randn_like(mean)
