"""The one training loop. It knows no component by name."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial

import numpy as np
import torch

from itsframe.errors import TrainingError
from itsframe.nn.batch import Batch
from itsframe.nn.component import Component, Losses, components
from itsframe.nn.model import Model
from itsframe.nn.store import Store
from itsframe.settings import Settings
from itsframe.training import metrics
from itsframe.training.checkpoint import Checkpoint, EpochRecord, History
from itsframe.training.decision import Decision
from itsframe.training.optimiser import Optimiser
from itsframe.training.prediction import logits
from itsframe.training.replay import Replay
from itsframe.training.stopping import Stopping

STEPS_BETWEEN_CHECKS = 256


class Stepper:
    """Takes all the optimiser steps that a batch gives."""

    def __init__(self, model: Model, settings: Settings, series: int) -> None:
        self._components = components(model)
        weights = [weight for weight in model.parameters() if weight.requires_grad]
        self.optimiser = Optimiser(weights, settings, math.ceil(series / settings.batch_size))
        descend = partial(_updates, model, self._components, self.optimiser)
        self.updates = Replay(descend) if model.replayable and weights[0].is_cuda else descend

    def __call__(self, batch: Batch) -> Iterator[Losses]:
        for terms in self.updates(batch):
            self.optimiser.end_step()
            for component in self._components:
                component.end_step()
            yield terms


def _updates(
    model: Model, parts: list[Component], optimiser: Optimiser, batch: Batch
) -> Iterator[Losses]:
    for terms in model.losses(batch):
        for part in parts:
            for name, term in part.extra_losses(batch).items():
                terms[name] = terms[name] + term if name in terms else term
        optimiser.descend(torch.stack(list(terms.values())).sum())
        # Under the same name, so that the graph is freed before the next forward pass.
        terms = {name: term.detach() for name, term in terms.items()}
        yield terms


def train(
    model: Model,
    series: Store,
    validation: Store | None,
    settings: Settings,
    on_epoch: Callable[[EpochRecord], None],
    checkpoint: Checkpoint | None = None,
) -> History:
    """Leave the model with the weights of its best epoch, or of its last if none is validated."""
    history = History()
    if any(weight.requires_grad for weight in model.parameters()):
        history = _descend(model, series, validation, settings, on_epoch, checkpoint)
    with torch.no_grad():
        for component in components(model.eval()):
            component.end_training(series, validation)
    return history


def _descend(
    model: Model,
    series: Store,
    validation: Store | None,
    settings: Settings,
    on_epoch: Callable[[EpochRecord], None],
    checkpoint: Checkpoint | None,
) -> History:
    step = Stepper(model, settings, len(series))
    history = checkpoint.restore(model, step.optimiser) if checkpoint else History()
    stopping = Stopping.of(settings, len(series), validated=validation is not None)

    while not stopping.is_due(history):
        epoch = len(history.epochs) + 1
        model.train()
        log = LossLog(epoch)
        for batch in Batch.split(series, settings.batch_size, shuffle=True):
            for terms in step(batch):
                log.add(terms)
        history.steps = step.optimiser.steps
        record = {"epoch": epoch, "steps": history.steps} | log.means()
        for component in components(model):
            component.end_epoch()

        with step.optimiser.averaged():
            error = math.inf
            if validation is not None:
                scores, error = metrics.monitor(
                    settings.monitor, _outcome(model, validation, settings)
                )
                record |= {f"validation_{name}": score for name, score in scores.items()}
            if validation is None or error < history.best_error:
                history.best_epoch, history.best_error = epoch, error
                history.best_state = deepcopy(model.state_dict())
        history.epochs.append(record)
        if checkpoint:
            checkpoint.save(model, step.optimiser, history)
        on_epoch(record)

    model.load_state_dict(history.best_state)
    return history


def _outcome(model: Model, validation: Store, settings: Settings) -> metrics.Outcome:
    decision = Decision.unfitted(settings, validation.profile.classes)
    probabilities = decision.probabilities(logits(model, validation, again=True))
    guesses, labels = decision.choose(probabilities), validation.labels.cpu().numpy()
    return metrics.Outcome(labels, probabilities, guesses, decision.positive)


class LossLog:
    """Reads an epoch's loss terms in bulk, so that a GPU need not wait for the host each step."""

    def __init__(self, epoch: int) -> None:
        self._epoch, self._steps = epoch, 0
        self._pending: list[Losses] = []
        self._values: defaultdict[str, list[float]] = defaultdict(list)

    def add(self, terms: Losses) -> None:
        self._pending.append(terms)
        if len(self._pending) == STEPS_BETWEEN_CHECKS:
            self._check()

    def means(self) -> EpochRecord:
        self._check()
        return {f"loss_{name}": float(np.mean(values)) for name, values in self._values.items()}

    def _check(self) -> None:
        if not self._pending:
            return
        values = iter(torch.stack([t for terms in self._pending for t in terms.values()]).tolist())
        for terms in self._pending:
            self._steps += 1
            read = dict(zip(terms, values, strict=False))
            if broken := [f"'{k}' is {v}" for k, v in read.items() if not math.isfinite(v)]:
                first = self._epoch == self._steps == 1
                cause = (
                    "No weight had changed yet, so look at the component that computes it."
                    if first
                    else "Training diverged or a gradient was not finite: lower --learning-rate."
                )
                raise TrainingError(
                    f"At step {self._steps} of epoch {self._epoch}, the loss term "
                    f"{' and '.join(broken)}. {cause}"
                )
            for name, value in read.items():
                self._values[name].append(value)
        self._pending.clear()
