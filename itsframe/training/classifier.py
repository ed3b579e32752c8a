"""A model together with everything needed to apply it to raw series."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from itsframe.config import Config
from itsframe.data.columns import Floats, Texts
from itsframe.data.profile import Profile
from itsframe.data.series import SeriesSet
from itsframe.errors import UsageError
from itsframe.nn.model import Model, build_model
from itsframe.nn.store import Store
from itsframe.training.loop import predict


@dataclass(frozen=True)
class Classifier:
    config: Config
    profile: Profile
    model: Model
    device: torch.device

    @classmethod
    def untrained(cls, config: Config, profile: Profile, device: torch.device) -> Self:
        # Built on the CPU, so that a seed gives the same initial weights on every device.
        return cls(config, profile, build_model(config, profile).to(device), device)

    @property
    def classes_(self) -> Texts:
        return np.array(self.profile.classes)

    def store(self, series: SeriesSet) -> Store:
        """The series scaled as in training, with channels and covariates matched by name."""
        return Store(series, self.profile, self.device, self.config.settings.table_megabytes << 20)

    def predict_proba(self, series: SeriesSet) -> Floats:
        """A row for each series, and a column for each of `classes_`."""
        if not isinstance(series, SeriesSet):
            raise UsageError("Give a SeriesSet, such as itsframe.SeriesSet.from_channels makes.")
        if not len(series):
            return np.empty((0, len(self.profile.classes)))
        channels = series.recordings.channels
        if channels and set(channels).isdisjoint(self.profile.channels):
            raise UsageError(
                f"The model knows the channels {self.profile.channels}, but these series have "
                f"{channels}. Channels are matched by name."
            )
        return predict(self.model, self.store(series))

    def predict(self, series: SeriesSet) -> Texts:
        return self.classes_[self.predict_proba(series).argmax(axis=1)]
