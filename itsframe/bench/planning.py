"""From a suite's cells to jobs. Each data set is read once, here, and split for each seed."""

import json
from collections.abc import Callable, Iterator
from hashlib import sha256
from typing import NamedTuple

from itsframe.bench.jobs import Job, Parcels
from itsframe.bench.ledger import Entry, plugin_versions
from itsframe.bench.suite import Cell, Suite
from itsframe.config import DATA, Config, Layer, identity
from itsframe.errors import UsageError, describe
from itsframe.harness.sourcing import Loaded, load


class Planned(NamedTuple):
    entry: Entry
    job: Job | None
    problem: str | None = None
    """Why there is no job: its data cannot be read or split."""


def plan(
    suite: Suite, cells: list[Cell], parcels: Parcels, is_needed: Callable[[str], bool]
) -> Iterator[Planned]:
    by_data: dict[str, list[Cell]] = {}
    for cell in cells:
        settings = cell.config.to_dict()
        source = settings.get("dataset") or [settings[DATA], settings.get("positive")]
        by_data.setdefault(json.dumps(source), []).append(cell)
    for sharing in by_data.values():
        try:
            planned = _plan_one_data_set(
                suite, sharing, load(sharing[0].config), parcels, is_needed
            )
        except Exception as error:
            problem = str(error) if isinstance(error, UsageError) else describe(error)
            planned = [
                Planned(_entry(suite, cell, run_key(cell.config, {})), None, problem)
                for cell in sharing
            ]
        yield from planned


def _plan_one_data_set(
    suite: Suite,
    cells: list[Cell],
    loaded: Loaded,
    parcels: Parcels,
    is_needed: Callable[[str], bool],
) -> list[Planned]:
    data, parcel, planned = loaded.series.fingerprint(), None, []
    splits = {seed: loaded.split(seed) for seed in {cell.config.settings.seed for cell in cells}}
    for cell in cells:
        sourced = splits[cell.config.settings.seed]
        key = run_key(cell.config, {"data": data, "split": sourced.split.fingerprint()})
        job = None
        if is_needed(key):
            parcel = parcel or parcels.pack(loaded)
            job = Job(cell.config.to_dict(), cell.config.versions, parcel)
        planned.append(Planned(_entry(suite, cell, key), job))
    return planned


def run_key(config: Config, fingerprints: dict[str, str]) -> str:
    return _digest(identity(config.to_dict()), config.versions, fingerprints)


def key_of(result: Layer) -> str:
    """The key that a finished run would have had in a suite."""
    return _digest(identity(result["config"]), plugin_versions(result), result["fingerprints"])


def _digest(*facts: object) -> str:
    return sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:20]


def _entry(suite: Suite, cell: Cell, key: str) -> Entry:
    return Entry(
        dataset=cell.dataset,
        model=cell.model,
        sweep=cell.sweep,
        seed=cell.config.settings.seed,
        key=key,
        suite=f"{suite.name} (version {suite.version})",
        metric=suite.metrics.get(cell.dataset, "accuracy"),
        reference=suite.reference,
    )
