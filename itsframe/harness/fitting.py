"""From training series to a classifier."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from time import perf_counter
from typing import Any, NamedTuple

import torch

from itsframe.config import Config
from itsframe.data.columns import Floats
from itsframe.data.counting import channel_totals
from itsframe.data.profile import Profile
from itsframe.data.series import SeriesSet
from itsframe.harness import memory
from itsframe.harness.screening import screen
from itsframe.nn.batch import Batch
from itsframe.nn.component import components
from itsframe.nn.store import Store
from itsframe.reading.layout import Reading
from itsframe.reading.names import listed
from itsframe.training.checkpoint import Checkpoint, EpochRecord, History
from itsframe.training.classifier import Classifier
from itsframe.training.loop import train
from itsframe.training.prediction import logits


class Fitted(NamedTuple):
    classifier: Classifier
    history: History
    seconds: float
    """Spent on fitting and on gradient descent, and not on stores or tables."""
    probabilities: Floats | None
    """Of the validation series."""


def fit(
    config: Config,
    device: torch.device,
    series: SeriesSet,
    held_out: SeriesSet | None,
    *,
    reading: Reading | None = None,
    labels: Sequence[Any] = (),
    tell: Callable[[str], None] = lambda note: None,
    on_epoch: Callable[[EpochRecord], None] = lambda record: None,
    checkpoint: Checkpoint | None = None,
) -> Fitted:
    """A user's own data comes with its `reading`, and is screened. `labels` orders the classes."""
    settings, given = config.settings, {str(label): label for label in labels}
    profile = _profile(series, settings.max_channels, list(given), tell)
    with memory.explaining(config):
        memory.check_weights(config, profile, device)
        classifier = Classifier.untrained(config, profile, device)
        classifier = replace(
            classifier, labels=tuple(given.get(name, name) for name in profile.classes)
        )
        share = len(series) / (len(series) + len(held_out or ()))
        training = classifier.store(series, share)
        validation = classifier.store(held_out, 1 - share) if held_out else None
        if reading:
            classifier = replace(classifier, layout=reading.layout)
            for note in screen(training, reading):
                tell(note)
        fitting = prepare(classifier, training, validation)
        started = perf_counter() - fitting
        history = train(classifier.model, training, validation, settings, on_epoch, checkpoint)
        probabilities = None
        if held_out and validation:
            truths = profile.encode(series), profile.encode(held_out)
            scores = logits(classifier.model, validation, again=True)
            decision = classifier.decision.fitted(settings, *truths, scores)
            classifier = replace(classifier, decision=decision)
            probabilities = decision.probabilities(scores)
    return Fitted(classifier, history, perf_counter() - started, probabilities)


def prepare(classifier: Classifier, training: Store, validation: Store | None) -> float:
    """Fit the components' own state and build their tables. Return the seconds spent fitting."""
    started = perf_counter()
    fit_components(classifier, training, validation)
    fitting = perf_counter() - started
    memory.check_training(classifier, training, validation)
    with torch.no_grad():
        for store in filter(None, [training, validation]):
            classifier.model.eval()(next(Batch.split(store, 1)))
    return fitting


def fit_components(classifier: Classifier, training: Store, validation: Store | None) -> None:
    for component in components(classifier.model):
        component.fit(training, validation)


def _profile(
    series: SeriesSet, most: int, order: list[str], tell: Callable[[str], None]
) -> Profile:
    profile = Profile.fit(series, most)
    if len(profile.channels) == most:
        totals = dict(zip(series.recordings.channels, channel_totals(series), strict=True))
        left = [name for name in totals.keys() - profile.channels if totals[name]]
        left.sort(key=lambda name: (-totals[name], name))
        if left:
            share = sum(totals[name] for name in left) / sum(totals.values())
            tell(
                f"Kept the {most:,} commonest channels (--max-channels). Left out {len(left):,}, "
                f"with {share:.1%} of the training observations: {listed(left)}."
            )
    classes = tuple(name for name in order if name in profile.classes)
    return profile.model_copy(update={"classes": classes}) if order else profile
