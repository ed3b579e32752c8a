"""Read, split, fit, test and save: what `itsframe run` does."""

from contextlib import nullcontext
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from time import perf_counter
from typing import Any

import torch

from itsframe.config import Config, read_toml, resolve
from itsframe.data.series import SeriesSet
from itsframe.errors import UsageError
from itsframe.files import CHECKPOINT, CONFIG
from itsframe.harness import environment, folder, tables
from itsframe.harness.events import Listeners
from itsframe.harness.fitting import fit
from itsframe.harness.progress import Reporter
from itsframe.harness.scoring import scores
from itsframe.harness.sourcing import source
from itsframe.training.checkpoint import Checkpoint, EpochRecord
from itsframe.training.classifier import Classifier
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
    resume: bool = False,
    progress: bool = True,
    **settings: Any,
) -> Run:
    """Train and test a model. Keywords are the keys of a TOML config, and override its file.

    Nothing is written unless `out` names a folder.
    """
    path = None if out is None else Path(out).expanduser()
    if resume and path is None:
        raise UsageError("To resume a run, give its folder as `out`.")
    if resume and path and config is None and (path / CONFIG).exists():
        config = path / CONFIG
    resolved = resolve({} if config is None else read_toml(Path(config)), settings)
    return execute(resolved, path, resume=resume, progress=progress)


def execute(config: Config, out: Path | None, *, resume: bool, progress: bool) -> Run:
    with folder.claim(out, config, resume=resume) if out else nullcontext():
        device = choose_device(config.settings.device)
        for choice in config.choices.values():
            choice.record.load()  # a plugin that cannot load fails before any data is read
        with Listeners(config, out) as listeners, runtime(config.settings, device):
            return _execute(config, device, out, Reporter(listeners, progress))


def _execute(config: Config, device: torch.device, out: Path | None, reporter: Reporter) -> Run:
    started = perf_counter()
    series, split, clock, reading = sourced = source(config)
    train, validation, test = (series.take(rows) for rows in split)
    for note in reading.notes if reading else ():
        reporter.note(note)
    reporter.say(
        f"{config.choices['model'].name} on {config.data_name} ({device}). Series: {len(train)} "
        f"training, {len(validation)} validation, {len(test)} test."
    )
    fingerprints = sourced.fingerprints()
    with reporter.training(config.settings.epochs):
        classifier, history, seconds = fit(
            *(config, device, train, validation),
            reading=reading,
            tell=reporter.note,
            on_epoch=reporter.epoch,
            checkpoint=Checkpoint(out / CHECKPOINT, fingerprints, device) if out else None,
        )
    prepared = perf_counter() - seconds

    probabilities = classifier.predict_proba(test)
    result = {
        "format_version": FORMAT_VERSION,
        "config": config.to_dict(),
        **scores(classifier, train, validation, test, probabilities),
        "epochs": len(history.epochs),
        "best_epoch": history.best_epoch,
        "steps": history.steps,
        "parameters": sum(weight.numel() for weight in classifier.model.parameters()),
        "series": {name: len(rows) for name, rows in split._asdict().items()},
        "classes": list(classifier.profile.classes),
        "notes": reporter.notes,
        "fingerprints": fingerprints,
        "versions": environment.versions(config),
        "hardware": environment.hardware(device),
        "seconds": {
            "prepare": prepared - started,
            "train": seconds,
            "total": perf_counter() - started,
        },
    }
    if out:
        few = tables.has_few_observations(classifier, test, classifier.layout)
        predictions = tables.predictions(classifier, test, probabilities, clock, few)
        folder.save(out, classifier, history, predictions, result)
    reporter.listeners.tell("end", result)
    return Run(result, history.epochs, classifier, test)
