"""A search for settings with Optuna. It is given the training and validation series alone."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import optuna
from filelock import FileLock, Timeout
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState

from itsframe.bench.planning import run_key
from itsframe.config import Config, Layer, with_options
from itsframe.errors import ItsframeError, UsageError, describe
from itsframe.files import CONFIG, write_atomically
from itsframe.harness.fitting import fit
from itsframe.harness.scoring import outcome_of
from itsframe.harness.sourcing import Sourced
from itsframe.records import Options, Search
from itsframe.training import metrics
from itsframe.training.runtime import choose_device, runtime

STUDY = "study.log"
RANDOM_TRIALS = 6  # before the sampler starts to go by the results


def search_space(config: Config, fixed: Layer) -> dict[str, BaseDistribution]:
    """Every option that declares a `Search`, less those that the user set."""
    tables: dict[str, Options] = {
        kind: c.options for kind, c in config.choices.items() if kind != "dataset"
    }
    if "no_gradient" not in config.choices["model"].record.traits:
        tables[""] = config.settings
    space = {}
    for table, options in tables.items():
        given = fixed.get(table, {}) if table else fixed
        for name, search in _searches(options):
            if name not in given:
                space[f"{table}.{name}".lstrip(".")] = _distribution(search)
    return space


def tune(
    config: Config,
    fixed: Layer,
    data: Sourced,
    trials: int,
    folder: Path,
    tell: Callable[[str], None],
) -> tuple[float, float]:
    """Write the best config. Return the validation score of the given config, and of the best."""
    if not (space := search_space(config, fixed)):
        raise UsageError(
            f"The model '{config.choices['model'].name}' has no option left to search."
        )
    if not len(data.split.validation):
        raise UsageError("Tuning needs a validation split, and this data has none.")
    if (folder / CONFIG).exists() and not (folder / STUDY).exists():
        raise UsageError(f"{folder} already holds {CONFIG}. Choose another --out.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock", timeout=0):
            study = _study(config, space, data, folder)
            _search(study, config, space, data, trials, tell)
            scored = study.get_trials(states=[TrialState.COMPLETE])
            if not scored:
                raise ItsframeError("Every trial failed.")
            best = min(scored, key=lambda trial: trial.values[0])
            write_atomically(
                folder / CONFIG, with_options(config, best.user_attrs["options"]).to_toml().encode()
            )
    except Timeout:
        raise UsageError(f"Another search is at work in {folder}.") from None
    except OSError as error:
        raise ItsframeError(f"Cannot use {folder}: {error.strerror}.") from error
    first = next(
        (abs(trial.values[0]) for trial in scored if not trial.user_attrs["options"]), float("nan")
    )
    return first, abs(best.values[0])


def _study(
    config: Config, space: dict[str, BaseDistribution], data: Sourced, folder: Path
) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    if (folder / STUDY).exists():  # a kill or a full disk may have left half a line
        os.truncate(folder / STUDY, (folder / STUDY).read_bytes().rfind(b"\n") + 1)
    storage = JournalStorage(JournalFileBackend(str(folder / STUDY), _Held()))
    study = optuna.create_study(storage=storage, study_name="tune", load_if_exists=True)
    identity = run_key(config, data.fingerprints() | {"space": repr(space)})
    if study.user_attrs.get("identity", identity) != identity:
        raise UsageError(
            f"The search in {folder} is of other settings or data, or other plugin versions. "
            f"Choose another --out."
        )
    study.set_user_attr("identity", identity)
    return study


def _search(
    study: optuna.Study,
    config: Config,
    space: dict[str, BaseDistribution],
    data: Sourced,
    trials: int,
    tell: Callable[[str], None],
) -> None:
    name, monitor = config.choices["model"].name, config.settings.monitor
    # A trial that was interrupted is never told, and so does not count.
    while (done := len(study.get_trials(False, [TrialState.COMPLETE, TrialState.FAIL]))) < trials:
        # Seeded by the count, so that a resumed search goes as an unbroken one would.
        seed = (config.settings.seed * 7919 + done) % 2**32
        study.sampler = optuna.samplers.TPESampler(
            seed=seed, n_startup_trials=RANDOM_TRIALS, constant_liar=False
        )
        trial = study.ask(space if done else {})  # the first is of the settings as given
        trial.set_user_attr("options", trial.params)
        shown = ", ".join(
            f"{k} {f'{v:.3g}' if isinstance(v, float) else v}" for k, v in trial.params.items()
        )
        try:
            error = _validation_error(with_options(config, trial.params), data)
        except Exception as failure:
            if isinstance(failure, UsageError) and not done:
                raise
            study.tell(trial, state=TrialState.FAIL)
            tell(f"[{done + 1}/{trials}] {name}: FAILED with {shown}. {describe(failure)}")
        else:
            study.tell(trial, error)
            tell(
                f"[{done + 1}/{trials}] {name}: {monitor} {abs(error):.4f} with "
                f"{shown or 'its own settings'}"
            )


def _validation_error(config: Config, data: Sourced) -> float:
    train, validation = (data.series.take(rows) for rows in data.split[:2])
    device = choose_device(config.settings.device)
    with runtime(config.settings, device):
        fitted = fit(config, device, train, validation, reading=data.reading)
    assert fitted.probabilities is not None  # data with no validation split has been refused
    outcome = outcome_of(fitted.classifier, validation, fitted.probabilities)
    return metrics.monitor(config.settings.monitor, outcome)[1]


def _searches(options: Options) -> Iterator[tuple[str, Search]]:
    for name, field in type(options).model_fields.items():
        yield from ((name, note) for note in field.metadata if isinstance(note, Search))


def _distribution(search: Search) -> BaseDistribution:
    if search.choices:
        return CategoricalDistribution(search.choices)
    kind: Any = (
        IntDistribution
        if isinstance(search.low, int) and isinstance(search.high, int)
        else FloatDistribution
    )
    return kind(search.low, search.high, log=search.log)


class _Held(optuna.storages.journal._file.BaseJournalFileLock):
    """The folder's own lock is held. Optuna's would outlive a killed search."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass
