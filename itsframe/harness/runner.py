"""Read, split, fit, test and save: what `itsframe run` does."""

from contextlib import nullcontext
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from time import perf_counter
from typing import Any

import torch
from rich.console import Console

from itsframe.config import Config, read_toml, resolve
from itsframe.data.dataset import Dataset
from itsframe.data.series import SeriesSet
from itsframe.data.splits import Split, checked
from itsframe.errors import UsageError
from itsframe.harness import environment, folder
from itsframe.harness.events import Listeners
from itsframe.harness.fitting import fit
from itsframe.harness.progress import epoch_bar
from itsframe.training import metrics
from itsframe.training.classifier import Classifier
from itsframe.training.loop import EpochRecord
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
        with Listeners(config, out) as listeners, runtime(config.settings, device):
            return _execute(config, device, out, console, listeners)


def _execute(
    config: Config, device: torch.device, out: Path | None, console: Console, listeners: Listeners
) -> Run:
    settings, started = config.settings, perf_counter()
    dataset: Dataset = config.choices["dataset"].build()
    series = dataset.read()
    if series.labels is None:
        raise UsageError("The data set has no labels, so there is nothing to train on.")
    split = checked(dataset.split(series, settings.seed), series)
    train_series, validation_series, test_series = (series.take(rows) for rows in split)
    console.print(_introduction(config, device, train_series, split))

    listeners.tell("start")
    with epoch_bar(console, settings.epochs) as show:

        def on_epoch(record: EpochRecord) -> None:
            show(record)
            listeners.tell("epoch", record)

        classifier, history, seconds = fit(
            config, device, train_series, validation_series, on_epoch
        )
    prepared = perf_counter() - seconds

    encode = classifier.profile.encode
    labels, probabilities = encode(test_series), classifier.predict_proba(test_series)
    scores = {"validation": None, "test": metrics.report(labels, probabilities)}
    if validation_series:
        predicted = classifier.predict_proba(validation_series)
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
            "train": seconds,
            "total": perf_counter() - started,
        },
    }
    if out:
        folder.save(out, classifier, history, test_series, probabilities, result)
    listeners.tell("end", result)
    return Run(result, history.epochs, classifier, test_series)


def _introduction(config: Config, device: torch.device, train: SeriesSet, split: Split) -> str:
    model, dataset = (config.choices[kind].record.name for kind in ("model", "dataset"))
    assert train.labels is not None
    return (
        f"{model} on {dataset} ({device}). Series: {len(split.train)} training, "
        f"{len(split.validation)} validation, {len(split.test)} test. "
        f"Channels: {len(train.recordings.channels)}. Classes: {len(set(train.labels))}."
    )
