"""Read, split, fit, test and save: what `itsframe run` does."""

from contextlib import nullcontext
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import torch
from rich.console import Console

from itsframe.config import Config, read_toml, resolve
from itsframe.data.dataset import Dataset
from itsframe.data.profile import Profile
from itsframe.data.series import SeriesSet
from itsframe.data.splits import Split
from itsframe.errors import UsageError
from itsframe.harness import environment, folder
from itsframe.harness.progress import epoch_bar
from itsframe.nn.batch import Batch
from itsframe.nn.component import components
from itsframe.nn.store import Store
from itsframe.training import metrics
from itsframe.training.classifier import Classifier
from itsframe.training.loop import EpochRecord, predict, train
from itsframe.training.runtime import choose_device, runtime

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Run:
    result: dict[str, Any]
    """The contents of `result.json`."""
    history: list[EpochRecord]
    classifier: Classifier
    test: SeriesSet


def run(
    config: str | PathLike[str] | None = None,
    *,
    out: str | PathLike[str] | None = None,
    progress: bool = True,
    **settings: Any,
) -> Run:
    """Train and test a model. Keywords are the keys of a TOML config, and override its file.

    Nothing is written unless `out` names a folder.
    """
    resolved = resolve({} if config is None else read_toml(Path(config)), settings)
    return execute(resolved, None if out is None else Path(out).expanduser(), progress=progress)


def execute(config: Config, out: Path | None, *, progress: bool) -> Run:
    console = Console(
        stderr=True, quiet=not progress, markup=False, highlight=False, soft_wrap=True
    )
    with folder.claim(out, config) if out else nullcontext():
        device = choose_device(config.settings.device)
        for choice in config.choices.values():
            choice.record.load()  # a plugin that cannot load fails before any data is read
        with runtime(config.settings, device):
            return _execute(config, device, out, console)


def _execute(config: Config, device: torch.device, out: Path | None, console: Console) -> Run:
    settings, started = config.settings, perf_counter()
    dataset: Dataset = config.choices["dataset"].build()
    series = dataset.read()
    split = _checked_split(dataset, series, settings.seed)
    train_series, validation_series, test_series = (series.take(rows) for rows in split)
    classifier = Classifier.untrained(config, Profile.fit(train_series), device)
    console.print(_introduction(classifier, split))
    training = classifier.store(train_series)
    validation = classifier.store(validation_series) if len(validation_series) else None
    fitting = prepare(classifier, training, validation)

    prepared = perf_counter() - fitting  # fitting counts as training
    with epoch_bar(console, settings.epochs) as show:
        history = train(classifier.model, training, validation, settings, show)
    trained = perf_counter()

    encode = classifier.profile.encode
    labels, probabilities = encode(test_series), classifier.predict_proba(test_series)
    scores = {"validation": None, "test": metrics.report(labels, probabilities)}
    if validation is not None:
        predicted = predict(classifier.model, validation)
        scores["validation"] = metrics.report(encode(validation_series), predicted)
    interval = metrics.accuracy_interval(labels, probabilities, test_series.groups)
    result = {
        "format_version": FORMAT_VERSION,
        "config": config.to_dict(),
        "metrics": scores,
        "intervals": {"test": {"accuracy": interval}},
        "epochs": len(history.epochs),
        "best_epoch": history.best_epoch,
        "steps": history.steps,
        "parameters": sum(weight.numel() for weight in classifier.model.parameters()),
        "series": {name: len(rows) for name, rows in split._asdict().items()},
        "classes": list(classifier.profile.classes),
        "fingerprints": {"data": series.fingerprint(), "split": split.fingerprint()},
        "versions": environment.versions(config),
        "hardware": environment.hardware(device),
        "seconds": {
            "prepare": prepared - started,
            "train": trained - prepared,
            "total": perf_counter() - started,
        },
    }
    if out:
        folder.save(out, classifier, history, test_series, probabilities, result)
    return Run(result, history.epochs, classifier, test_series)


def prepare(classifier: Classifier, training: Store, validation: Store | None) -> float:
    """Fit the components' own state and build their tables. Return the seconds spent fitting."""
    started = perf_counter()
    for component in components(classifier.model):
        component.fit(training, validation)
    fitting = perf_counter() - started
    classifier.model.eval()
    with torch.no_grad():
        for store in filter(None, [training, validation]):
            classifier.model(next(Batch.split(store, 1)))
    return fitting


def _checked_split(dataset: Dataset, series: SeriesSet, seed: int) -> Split:
    if series.labels is None:
        raise UsageError("The data set has no labels, so there is nothing to train on.")
    split = dataset.split(series, seed)
    rows = np.concatenate(split)
    if rows.dtype.kind not in "iu" or len(np.intersect1d(rows, range(len(series)))) < len(rows):
        raise UsageError(
            "The data set's split must be three arrays of row numbers, with no row in it twice."
        )
    if not len(split.train) or not len(split.test):
        raise UsageError(
            f"The data set's {len(series)} series are too few: the split leaves "
            f"{len(split.train)} for training and {len(split.test)} for testing."
        )
    return split


def _introduction(classifier: Classifier, split: Split) -> str:
    model, dataset = (classifier.config.choices[k].record.name for k in ("model", "dataset"))
    profile = classifier.profile
    return (
        f"{model} on {dataset} ({classifier.device}). Series: {len(split.train)} training, "
        f"{len(split.validation)} validation, {len(split.test)} test. "
        f"Channels: {len(profile.channels)}. Classes: {len(profile.classes)}."
    )
