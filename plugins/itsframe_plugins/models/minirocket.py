from functools import cached_property
from typing import Any, final

import numpy as np
import torch
from aeon.transformations.collection.convolution_based import MiniRocket
from numpy.typing import NDArray
from sklearn.linear_model import RidgeClassifier, RidgeClassifierCV
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn

from itsframe import Batch, Model, Parts, Profile, Schedule, Store
from itsframe_plugins.models import MiniRocketOptions
from itsframe_plugins.models.arrays import collect, draw_seed

PENALTIES = np.logspace(-3, 5, 17)
MOST_EXACT_SERIES, SERIES_FOR_PENALTY = 5000, 2500
# aeon's fitted `parameters`, in its order.
KERNEL_PARTS = {
    "channel_counts": torch.int32,
    "channel_indices": torch.int32,
    "dilations": torch.int32,
    "dilation_counts": torch.int32,
    "biases": torch.float32,
}


@final
class MiniRocketModel(Model):
    options: MiniRocketOptions
    centre: Tensor
    weight: Tensor
    bias: Tensor

    def __init__(self, options: MiniRocketOptions, profile: Profile, parts: Parts) -> None:
        super().__init__(options, profile, parts)
        self.schedule = Schedule(options.grid or profile.resolution(2, 16, 1000), False)
        for name, dtype in (KERNEL_PARTS | dict.fromkeys(["centre", "weight", "bias"])).items():
            self.register_buffer(name, torch.empty(0, dtype=dtype))

    def fit(self, train: Store, validation: Store | None) -> None:
        rocket = MiniRocket(self.options.kernels, random_state=draw_seed())
        rocket.fit(collect(train, self._grid)[0])
        for name, array in zip(KERNEL_PARTS, rocket.parameters, strict=True):
            setattr(self, name, torch.tensor(array, device=train.device))

        features, labels = collect(train, self._features)
        scaler = StandardScaler(copy=False).fit(features)
        ridge = _ridge(scaler.transform(features), labels)
        weight, bias = np.atleast_2d(ridge.coef_) / scaler.scale_, np.atleast_1d(ridge.intercept_)
        if len(bias) == 1:
            weight, bias = np.r_[-weight, weight], np.r_[-bias, bias]
        self.centre, self.weight, self.bias = (
            torch.tensor(array, dtype=torch.float32, device=train.device)
            for array in (scaler.mean_, weight, bias)
        )

    def forward(self, batch: Batch) -> Tensor:
        return nn.functional.linear(self._features(batch) - self.centre, self.weight, self.bias)

    @cached_property
    def rocket(self) -> MiniRocket:
        # aeon can be given saved kernels only once it has been fitted to data of the right shape.
        blank = np.zeros((1, len(self.profile.channels), self.schedule.length), np.float32)
        rocket = MiniRocket(84, n_jobs=torch.get_num_threads()).fit(
            blank + np.arange(blank.shape[2])
        )
        rocket.parameters = tuple(self.get_buffer(name).cpu().numpy() for name in KERNEL_PARTS)
        return rocket

    def _grid(self, batch: Batch) -> Tensor:
        return batch.interpolate(self.schedule.times(batch)).transpose(1, 2)

    def _features(self, batch: Batch) -> Tensor:
        pooled = self.rocket.transform(self._grid(batch).contiguous().cpu().numpy())
        return torch.cat([torch.from_numpy(pooled).to(batch.device), batch.covariates], dim=1)


def _ridge(features: NDArray[Any], labels: NDArray[Any]) -> Any:
    """Leave-one-out is cubic in the series. Of many, a sample chooses the penalty."""
    if len(labels) <= MOST_EXACT_SERIES:
        return RidgeClassifierCV(PENALTIES).fit(features, labels)
    # Evenly through the sorted labels, so that the classes keep their shares.
    sample = labels.argsort(kind="stable")[:: len(labels) // SERIES_FOR_PENALTY]
    penalty = RidgeClassifierCV(PENALTIES).fit(features[sample], labels[sample]).alpha_
    return RidgeClassifier(penalty, copy_X=False, solver="lsqr").fit(features, labels)
