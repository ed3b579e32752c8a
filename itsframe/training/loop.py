"""The one training loop. It knows no component by name."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field

import numpy as np
import torch

from itsframe.config import Settings
from itsframe.data.columns import Floats
from itsframe.errors import TrainingError
from itsframe.nn.batch import Batch
from itsframe.nn.component import Losses, components
from itsframe.nn.model import Model
from itsframe.nn.store import Store
from itsframe.training import metrics
from itsframe.training.optimiser import Optimiser

PREDICTION_OBSERVATIONS = 2**16  # in a batch, within the limits below
PREDICTION_SERIES = 32, 256
STEPS_BETWEEN_CHECKS = 256

EpochRecord = dict[str, float]


@dataclass
class History:
    epochs: list[EpochRecord] = field(default_factory=list)
    best_epoch: int = 0
    steps: int = 0


class Stepper:
    """Takes all the optimiser steps that a batch gives."""

    def __init__(self, model: Model, settings: Settings, series: int) -> None:
        self._model, self._components = model, components(model)
        weights = [weight for weight in model.parameters() if weight.requires_grad]
        self.optimiser = Optimiser(weights, settings, math.ceil(series / settings.batch_size))

    def __call__(self, batch: Batch) -> Iterator[Losses]:
        for terms in self._model.losses(batch):
            for component in self._components:
                for name, term in component.extra_losses(batch).items():
                    terms[name] = terms[name] + term if name in terms else term
            self.optimiser.step(torch.stack(list(terms.values())).sum())
            for component in self._components:
                component.end_step()
            yield {name: term.detach() for name, term in terms.items()}


def train(
    model: Model,
    series: Store,
    validation: Store | None,
    settings: Settings,
    on_epoch: Callable[[EpochRecord], None],
) -> History:
    """Leave the model with the weights of its best epoch, or of its last if none is validated."""
    history = History()
    if not any(weight.requires_grad for weight in model.parameters()):
        return history
    step = Stepper(model, settings, len(series))
    best_error, best_state = math.inf, {}

    for epoch in range(1, settings.epochs + 1):
        model.train()
        log = LossLog(epoch)
        for batch in Batch.split(series, settings.batch_size, shuffle=True):
            for terms in step(batch):
                log.add(terms)
        record = {"epoch": epoch, "steps": step.optimiser.steps} | log.means()
        for component in components(model):
            component.end_epoch()

        with step.optimiser.averaged():
            error = math.nan
            if validation is not None:
                labels = validation.profile.encode(validation.series)
                scores, error = metrics.monitor(
                    settings.monitor, labels, predict(model, validation)
                )
                record |= {f"validation_{name}": score for name, score in scores.items()}
            if validation is None or error < best_error:
                best_error, best_state = error, deepcopy(model.state_dict())
                history.best_epoch = epoch
        history.epochs.append(record)
        on_epoch(record)
        if epoch - history.best_epoch >= settings.patience:
            break

    model.load_state_dict(best_state)
    history.steps = step.optimiser.steps
    return history


@torch.no_grad()
def predict(model: Model, series: Store) -> Floats:
    """Class probabilities, a row for each series."""
    model.eval()
    size = np.clip(PREDICTION_OBSERVATIONS / sum(series.profile.mean_counts), *PREDICTION_SERIES)
    logits = torch.cat([model(batch) for batch in Batch.split(series, int(size))])
    probabilities = logits.cpu().double().softmax(dim=1).numpy()
    if (broken := np.isnan(probabilities).any(axis=1)).any():
        raise TrainingError(
            f"The model's output is not finite for {broken.sum()} of {len(broken)} series, first "
            f"for '{series.series.ids[broken.argmax()]}'. If training diverged, lower "
            "--learning-rate."
        )
    return probabilities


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
