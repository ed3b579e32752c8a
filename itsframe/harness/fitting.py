"""From training series to a classifier."""

from collections.abc import Callable
from time import perf_counter
from typing import NamedTuple

import torch

from itsframe.config import Config
from itsframe.data.profile import Profile
from itsframe.data.series import SeriesSet
from itsframe.nn.batch import Batch
from itsframe.nn.component import components
from itsframe.nn.store import Store
from itsframe.training.classifier import Classifier
from itsframe.training.loop import EpochRecord, History, train


class Fitted(NamedTuple):
    classifier: Classifier
    history: History
    seconds: float
    """Spent on fitting and on gradient descent, and not on stores or tables."""


def fit(
    config: Config,
    device: torch.device,
    series: SeriesSet,
    held_out: SeriesSet | None,
    on_epoch: Callable[[EpochRecord], None] = lambda record: None,
) -> Fitted:
    classifier = Classifier.untrained(config, Profile.fit(series), device)
    training = classifier.store(series)
    validation = classifier.store(held_out) if held_out else None
    fitting = prepare(classifier, training, validation)
    started = perf_counter() - fitting
    history = train(classifier.model, training, validation, config.settings, on_epoch)
    return Fitted(classifier, history, perf_counter() - started)


def prepare(classifier: Classifier, training: Store, validation: Store | None) -> float:
    """Fit the components' own state and build their tables. Return the seconds spent fitting."""
    started = perf_counter()
    fit_components(classifier, training, validation)
    fitting = perf_counter() - started
    classifier.model.eval()
    with torch.no_grad():
        for store in filter(None, [training, validation]):
            classifier.model(next(Batch.split(store, 1)))
    return fitting


def fit_components(classifier: Classifier, training: Store, validation: Store | None) -> None:
    for component in components(classifier.model):
        component.fit(training, validation)
