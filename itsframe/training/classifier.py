"""A model together with everything needed to apply it to raw series."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

from itsframe.config import Config, validate_data
from itsframe.data.columns import Floats
from itsframe.data.profile import Profile
from itsframe.data.series import SeriesSet
from itsframe.errors import UsageError
from itsframe.nn.model import Model, build_model
from itsframe.nn.store import Store
from itsframe.reading.clock import Clock
from itsframe.reading.layout import Layout, Reading
from itsframe.reading.names import listed
from itsframe.reading.read import Axes, read_any, warn
from itsframe.training.decision import Decision
from itsframe.training.prediction import logits


@dataclass(frozen=True)
class Classifier:
    config: Config
    profile: Profile
    model: Model
    device: torch.device
    decision: Decision
    layout: Layout
    labels: tuple[Any, ...]
    """The profile's classes as the user gave them: text, numbers or booleans."""

    @classmethod
    def untrained(cls, config: Config, profile: Profile, device: torch.device) -> Self:
        # Built on the CPU, so that a seed gives the same initial weights on every device.
        model = build_model(config, profile).to(device)
        layout = Layout(
            clock=Clock(seconds=profile.unit_seconds),
            channels=profile.channels,
            static=(*profile.static, *profile.categories),
            categorical=tuple(profile.categories),
        )
        decision = Decision.unfitted(config.settings, profile.classes)
        return cls(config, profile, model, device, decision, layout, profile.classes)

    @property
    def classes_(self) -> NDArray[Any]:
        return np.array(self.labels)

    def store(self, series: SeriesSet, share: float = 1.0) -> Store:
        """The series scaled as in training, with this share of the memory for tables."""
        table_bytes = int(share * self.config.settings.table_megabytes * 2**20)
        return Store(series, self.profile, self.device, table_bytes)

    def reading(
        self, source: Any, *, labels: Any = None, axes: Axes = None, **options: Any
    ) -> Reading:
        """Anything that `itsframe.read` takes, read as the training data was."""
        data = validate_data(options)
        reading = read_any(
            source, data, labels=labels, axes=axes, trained=self.layout, labelled=False
        )
        series, profile = reading.series, self.profile
        # An event or a category that does not occur is not lacking.
        measured = {name for name in profile.channels if "=" not in name} - self.layout.event_set
        if lacking := listed(sorted(measured.difference(series.recordings.channels))):
            reading.notes.append(
                f"The data lacks these channels, which are taken as empty: {lacking}."
            )
        static = {*profile.static, *profile.categories} - self.layout.event_set
        if lacking := listed(sorted(static.difference(series.static))):
            reading.notes.append(
                f"The data lacks these covariates, which are taken as unknown: {lacking}."
            )
        return reading

    def read(self, source: Any, **options: Any) -> SeriesSet:
        """The series that `predict` would classify, with their `ids`."""
        if isinstance(source, SeriesSet) and not options:
            return source
        reading = self.reading(source, **options)
        warn(reading.notes)
        return reading.series

    def predict_proba(self, source: Any, **options: Any) -> Floats:
        """A row for each series, and a column for each of `classes_`."""
        series = self.read(source, **options)
        if not len(series):
            return np.empty((0, len(self.profile.classes)))
        channels = series.recordings.channels
        units = (series.unit_seconds, self.profile.unit_seconds)
        if len(series.recordings.time) and set(channels).isdisjoint(self.layout.channels):
            raise UsageError(
                f"The model knows the channels {listed(self.profile.channels)}, but these series "
                f"have {listed(channels)}. Channels are matched by name."
            )
        if all(units) and units[0] != units[1]:
            raise UsageError(
                f"These series count time in units of {units[0]:g} s, and the model in units of "
                f"{units[1]:g} s. Give it the files or the frame, and it converts them."
            )
        return self.decision.probabilities(logits(self.model, self.store(series)))

    def predict(self, source: Any, **options: Any) -> NDArray[Any]:
        return self.classes_[self.decision.choose(self.predict_proba(source, **options))]
