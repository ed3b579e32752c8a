"""What every part of a model may do besides its one job."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from itsframe.data.profile import Profile
from itsframe.nn.batch import Batch
from itsframe.nn.store import Store

Losses = dict[str, Tensor]
"""Named scalar terms. Their sum is minimised, and each is logged."""


class Component(nn.Module):
    """Parameters and buffers are saved with the model. Each method here is optional."""

    def __init__(self, options: Any, profile: Profile) -> None:
        super().__init__()
        self.options, self.profile = options, profile

    def fit(self, train: Store, validation: Store | None) -> None:
        """Fit state before gradient descent starts. A component's own parts are fitted first."""

    def extra_losses(self, batch: Batch) -> Losses:
        """Terms to add to each step's loss, such as a reconstruction error. Namesakes add up."""
        return {}

    def end_step(self) -> None:
        """Called after each optimiser step."""

    def end_epoch(self) -> None:
        """Called after each pass over the training split."""

    def end_training(self, train: Store, validation: Store | None) -> None:
        """Fit state on top of the final weights, with no gradient, as `fit` does before them."""


def components(module: nn.Module) -> list[Component]:
    """Each component in `module` once, parts before their owners."""
    found = [part for child in module.children() for part in components(child)]
    return list(dict.fromkeys([*found, module] if isinstance(module, Component) else found))


def load_state(module: nn.Module, state: Mapping[str, Tensor]) -> None:
    for name, buffer in module.named_buffers():
        if name in state:
            buffer.resize_(state[name].shape)  # `fit` may have set its size
    module.load_state_dict(state)
