"""A component inside a small model, with generated series to try it on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from itsframe.architectures.glimpse import Glimpse
from itsframe.architectures.sweep import Sweep
from itsframe.config import Config, resolve
from itsframe.data.columns import Floats
from itsframe.data.profile import Profile
from itsframe.data.series import SeriesSet
from itsframe.harness.fitting import fit_components
from itsframe.nn.batch import Batch
from itsframe.records import Kind
from itsframe.training.classifier import Classifier

Channels = dict[str, tuple[Floats, Floats]]
CPU = torch.device("cpu")
SPAN, CLASSES, TRAINING_SERIES = 64, 3, 48
MOMENTS = 0.0, 0.37, 0.5, 1.0


def generate(count: int, seed: int = 0, length: int | None = None) -> list[Channels]:
    """Series whose class shows both in their level and, unless `length` is set, in their number."""
    generator = np.random.default_rng(seed)

    def channel(level: int, length: int) -> tuple[Floats, Floats]:
        # Times are multiples of a power of two, so that a shift rounds none of them.
        inner = 1 + generator.choice(SPAN * 16 - 1, length - 2, replace=False)
        return np.r_[0, inner / 16, SPAN], generator.normal(level, 0.2, length)

    sizes = [(n % CLASSES, length or 6 + 9 * (n % CLASSES)) for n in range(count)]
    return [{"a": channel(level, size), "b": channel(-level, size // 2)} for level, size in sizes]


def labelled(channels: list[Channels]) -> SeriesSet:
    count = len(channels)
    static = {"age": np.full(count, 50.0)}
    return SeriesSet.from_channels(channels, labels=np.arange(count) % CLASSES, static=static)


@dataclass(frozen=True)
class Rig:
    kind: Kind
    layer: Mapping[str, Any]
    """A config that chooses the component, and a model to hold it."""

    def config(self, **settings: Any) -> Config:
        return resolve(self.layer, settings)

    def build(self, device: torch.device = CPU, **settings: Any) -> Classifier:
        """With its own state fitted, but no gradient descent."""
        series = labelled(generate(TRAINING_SERIES))
        classifier = Classifier.untrained(self.config(**settings), Profile.fit(series), device)
        fit_components(classifier, classifier.store(series), None)
        return classifier

    def component(self, classifier: Classifier) -> Any:
        model = classifier.model
        if self.kind == "imputer" and isinstance(model, Glimpse):
            return model.receptor.imputer
        return model if self.kind == "model" else getattr(model, self.kind)

    @torch.no_grad()
    def outputs(self, classifier: Classifier, channels: list[Channels]) -> Tensor:
        """A row for each series: what the component gives in prediction, then the logits.

        An untrained model can mute a fault, so its logits alone would not do.
        """
        model, batch = classifier.model.eval(), batch_of(classifier, channels)
        component, moments = self.component(classifier), moments_of(batch)
        own = []
        if self.kind == "receptor":
            own = [component(batch, moment) for moment in moments.unbind(1)]
        elif self.kind == "imputer":
            own = [component(batch, moments).flatten(1)]
        elif self.kind == "policy" and isinstance(model, Glimpse):
            own = [model.roll(batch).moments.T]
        elif self.kind == "transition" and isinstance(model, Sweep):
            timeline = model.schedule(batch)
            state = component.scan(
                component.initial(batch), model.imputer.along(timeline), timeline
            )
            own = [component.read(state)]
        return torch.cat([*own, model(batch)], dim=1).cpu()


def batch_of(classifier: Classifier, channels: list[Channels]) -> Batch:
    return next(Batch.split(classifier.store(labelled(channels)), len(channels)))


def moments_of(batch: Batch) -> Tensor:
    return torch.tensor(MOMENTS, device=batch.device).repeat(len(batch), 1)
