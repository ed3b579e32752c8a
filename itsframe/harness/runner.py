"""Read, split, fit, test and save: what `itsframe run` does."""

import json
import sys
from contextlib import nullcontext
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from time import perf_counter
from typing import Any

import torch

from itsframe.config import Config, resolve
from itsframe.config_file import config_to_run
from itsframe.csv_text import to_csv
from itsframe.data.columns import Floats
from itsframe.data.series import SeriesSet
from itsframe.errors import UsageError
from itsframe.files import CHECKPOINT, CONFIG, HISTORY, MODEL, PREDICTIONS, RESULT, RESULT_VERSION
from itsframe.harness import environment, folder, tables
from itsframe.harness.events import Listeners
from itsframe.harness.fitting import fit
from itsframe.harness.progress import Reporter
from itsframe.harness.scoring import outcome_of, scores
from itsframe.harness.sourcing import Sourced, source
from itsframe.training import model_file
from itsframe.training.checkpoint import Checkpoint, EpochRecord
from itsframe.training.classifier import Classifier
from itsframe.training.runtime import choose_device, runtime
from itsframe.training.stopping import Stopping


@dataclass(frozen=True)
class Run:
    result: dict[str, Any]
    """The contents of `result.json`."""
    history: list[EpochRecord]
    classifier: Classifier
    test: SeriesSet
    probabilities: Floats
    """Of the test series."""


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
    file = config_to_run(None if config is None else Path(config), path if resume else None)
    resolved = resolve(file, settings)
    return execute(resolved, path, resume=resume, progress=progress)


def execute(config: Config, out: Path | None, *, resume: bool, progress: bool) -> Run:
    with folder.claim(out, config, resume=resume) if out else nullcontext():
        if resume and progress and out and not (out / CHECKPOINT).exists():
            print(f"{out} holds no checkpoint, so training starts afresh.", file=sys.stderr)
        device = choose_device(config.settings.device)
        for choice in config.choices.values():
            choice.record.load()  # a plugin that cannot load fails before any data is read
        started = perf_counter()
        return finish(config, source(config), device, out, progress=progress, started=started)


def finish(
    config: Config,
    sourced: Sourced,
    device: torch.device,
    out: Path | None = None,
    *,
    progress: bool = False,
    started: float | None = None,
) -> Run:
    """A run, from the moment that its data is ready."""
    with Listeners(config, out) as listeners, runtime(config.settings, device):
        reporter = Reporter(listeners, progress)
        done = _fit_and_test(config, sourced, device, out, reporter, started or perf_counter())
        if out:
            folder.save(out, files_of(done, sourced, model=True))
        listeners.tell("end", done.result)
    return done


def files_of(run: Run, sourced: Sourced, *, model: bool) -> dict[str, bytes]:
    """Those of its folder. The result comes last, as it marks the folder as complete."""
    classifier, test = run.classifier, run.test
    columns = list(dict.fromkeys(["epoch", *(key for row in run.history for key in row)]))
    files = {
        CONFIG: classifier.config.to_toml().encode(),
        HISTORY: to_csv(columns, ([row.get(name) for name in columns] for row in run.history)),
    }
    if model:
        few = tables.has_few_observations(classifier, test, classifier.layout)
        predictions = tables.predictions(classifier, test, run.probabilities, sourced.clock, few)
        files = {MODEL: model_file.encode(classifier), PREDICTIONS: predictions} | files
    return files | {RESULT: json.dumps(run.result, indent=2).encode() + b"\n"}


def _fit_and_test(
    config: Config,
    sourced: Sourced,
    device: torch.device,
    out: Path | None,
    reporter: Reporter,
    started: float,
) -> Run:
    series, split, _, reading = sourced
    train, validation, test = (series.take(rows) for rows in split)
    for note in reading.notes if reading else ():
        reporter.note(note)
    reporter.say(
        f"{config.choices['model'].name} on {config.data_name} ({device}). Series: {len(train)} "
        f"training, {len(validation)} validation, {len(test)} test."
    )
    fingerprints = sourced.fingerprints()
    checkpoint = None
    if out:
        checkpoint = Checkpoint(out / CHECKPOINT, fingerprints | config.versions, device)
    stopping = Stopping.of(config.settings, len(train), validated=len(validation) > 0)
    with reporter.training(stopping.epochs):
        classifier, history, seconds, of_validation = fit(
            *(config, device, train, validation),
            reading=reading,
            tell=reporter.note,
            on_epoch=reporter.epoch,
            checkpoint=checkpoint,
        )
    prepared = perf_counter() - seconds

    probabilities = classifier.predict_proba(test)
    validated = None if of_validation is None else outcome_of(classifier, validation, of_validation)
    result = {
        "format_version": RESULT_VERSION,
        "config": config.to_dict(),
        **scores(classifier, train, validated, test, probabilities),
        "epochs": len(history.epochs),
        "best_epoch": history.best_epoch,
        "steps": history.steps,
        "capped": stopping.has_capped(history),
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
    return Run(result, history.epochs, classifier, test, probabilities)
