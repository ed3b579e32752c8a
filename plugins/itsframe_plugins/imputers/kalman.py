from typing import final

from torch import Tensor

from itsframe import Batch, Store
from itsframe_plugins.imputers.smoothing import Smoothing
from itsframe_plugins.statespace.smoother import Estimate, Readings


@final
class Kalman(Smoothing):
    def fit(self, train: Store, validation: Store | None) -> None:
        self.own.fit(train, Readings.of, self.options.steps)

    def estimate(self, batch: Batch, times: Tensor) -> Estimate:
        return self.own(batch, Readings.of(batch), times)
