"""Results as a leaderboard. Rows are ranked against each other only on the same data and splits."""

from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any, Self

import numpy as np

from itsframe.bench.ledger import Entry, plugin_versions
from itsframe.config import DATA, identity
from itsframe.errors import UsageError, suggestion
from itsframe.report.collecting import Found
from itsframe.report.commands import command
from itsframe.report.statistics import Estimate, Ranks
from itsframe.settings import LOWER_IS_BETTER


@dataclass
class Row:
    """One model on one task."""

    name: str
    entry: Entry
    runs: dict[int, Found] = field(default_factory=dict)
    """By seed."""
    scores: dict[int, float] = field(default_factory=dict)
    rank: int | None = None
    estimate: Estimate | None = None
    difference: Estimate | None = None
    """From the reference model, seed by seed."""

    @property
    def results(self) -> list[dict[str, Any]]:
        return [run.result for run in self.runs.values() if run.result]

    @property
    def seconds(self) -> float | None:
        return fmean(r["seconds"]["train"] for r in self.results) if self.results else None

    @property
    def parameters(self) -> int | None:
        return self.results[0].get("parameters") if self.results else None

    @property
    def command(self) -> str:
        seeds = [seed for seed, run in sorted(self.runs.items()) if run.result]
        return (
            f"{command(self.results[0]['config'], self.results[0]['versions'])} --seed {seeds[0]}"
            if seeds
            else ""
        )

    @property
    def capped(self) -> int:
        """Runs that a cap on steps ended before they had converged."""
        return sum(bool(result.get("capped")) for result in self.results)

    @property
    def remark(self) -> str:
        failed = sum(run.failure is not None for run in self.runs.values())
        counts = {
            "capped": self.capped,
            "failed": failed,
            "not run": len(self.runs) - len(self.results) - failed,
            "with no such score": len(self.results) - len(self.scores),
        }
        remarks = [f"{count} {what}" for what, count in counts.items() if count]
        seeds = f"seeds {', '.join(map(str, self.scores))}"
        return ", ".join(remarks or [seeds] * (self.rank is None))


@dataclass
class Task:
    name: str
    metric: str
    rows: list[Row]
    seeds: list[int] = field(default_factory=list)
    """Those that the ranked rows are compared on."""
    reference: str | None = None

    @property
    def sign(self) -> int:
        """Of an error: the lower, the better."""
        return 1 if self.metric in LOWER_IS_BETTER else -1


@dataclass(frozen=True)
class Leaderboard:
    tasks: list[Task]
    ranks: Ranks | None
    split: str

    @classmethod
    def of(
        cls, found: list[Found], metric: str | None, reference: str | None, split: str = "test"
    ) -> Self:
        tasks: dict[str, dict[str, Row]] = {}
        for run in _without_common_options(found):
            name, model = names(run.entry)
            _add(tasks.setdefault(name, {}).setdefault(model, Row(model, run.entry)), run, name)
        models = {name for rows in tasks.values() for name in rows}
        if reference is not None and reference not in models:
            raise UsageError(
                f"No result is of the model '{reference}'. {suggestion(reference, models)}"
            )
        ranked = []
        for name, rows in tasks.items():
            entries = [row.entry for row in rows.values()]
            if len(own := {entry.metric for entry in entries if entry.suite}) > 1 and not metric:
                raise UsageError(
                    f"The suites rank '{name}' by {' and '.join(sorted(own))}. Choose with "
                    f"--metric."
                )
            ranked.append(
                task := Task(name, metric or min(own, default="accuracy"), list(rows.values()))
            )
            _check_comparable(task)
            wanted = reference or next(filter(None, (entry.reference for entry in entries)), "")
            variants = [row for row in rows.values() if row.entry.model == wanted]
            _rank(task, split, rows.get(wanted) or (variants[0] if len(variants) == 1 else None))
        return cls(ranked, _mean_ranks(ranked), split)

    @property
    def failures(self) -> list[Found]:
        runs = (run for task in self.tasks for row in task.rows for run in row.runs.values())
        return [run for run in runs if run.failure is not None]

    @property
    def machines(self) -> list[str]:
        used = (r["hardware"] for task in self.tasks for row in task.rows for r in row.results)
        return sorted(
            {f"{h['gpu'] or h['cpu']}, {h['threads']} of {h['cores']} cores" for h in used}
        )


def _is_of_data(option: str) -> bool:
    return option.partition(".")[0] in ("dataset", DATA)


def names(entry: Entry) -> tuple[str, str]:
    """A swept option of the data makes another task, and any other makes another model."""
    both = {True: entry.dataset, False: entry.model}
    for option, value in entry.sweep.items():
        both[_is_of_data(option)] += (
            f" {option.partition('.')[2] if _is_of_data(option) else option}={value}"
        )
    return both[True], both[False]


def _without_common_options(found: list[Found]) -> list[Found]:
    """A setting that every model has, such as one typed for the whole suite, names none of them."""
    first = found[0].entry.sweep
    common = {
        k
        for k in first
        if not _is_of_data(k) and all(run.entry.sweep.get(k) == first[k] for run in found)
    }

    def relabelled(run: Found) -> Found:
        sweep = {option: value for option, value in run.entry.sweep.items() if option not in common}
        return replace(run, entry=run.entry.model_copy(update={"sweep": sweep}))

    return list(map(relabelled, found)) if common else found


def _add(row: Row, run: Found, task: str) -> None:
    other = (
        next((known for known in row.runs.values() if known.result), None) if run.result else None
    )
    if other and _recipe(other) != _recipe(run):
        raise UsageError(
            f"'{row.name}' on '{task}' has other settings or versions in {run.place} than in "
            f"{other.place}, so they cannot be pooled. Run all its seeds again, or give one of "
            f"them another name in its suite."
        )
    known = row.runs.get(run.entry.seed)
    if known and known.result and run.result and known.fingerprints != run.fingerprints:
        raise _incomparable(task, known, run, "data or splits")
    if known is None or (not known.result and (run.result or known.failure is None)):
        row.runs[run.entry.seed] = run


def _recipe(run: Found) -> Any:
    assert run.result is not None
    config = identity(run.result["config"]) | {"seed": None}
    return config, plugin_versions(run.result)


def _check_comparable(task: Task) -> None:
    firsts: dict[tuple[str, int | None], Found] = {}
    for row in task.rows:
        for seed, run in row.runs.items():
            for what, scope in (("data", None), ("split", seed)) if run.result else ():
                first = firsts.setdefault((what, scope), run)
                if first.fingerprints[what] != run.fingerprints[what]:
                    raise _incomparable(
                        task.name, first, run, "data" if scope is None else "splits"
                    )


def _incomparable(task: str, first: Found, second: Found, what: str) -> UsageError:
    return UsageError(
        f"The results on '{task}' cannot be ranked together, as their {what} differ: compare "
        f"{first.place} with {second.place}. Report them apart, or run them again on one copy."
    )


def _rank(task: Task, split: str, reference: Row | None) -> None:
    for row in task.rows:
        for seed, run in sorted(row.runs.items()):
            score = ((run.result["metrics"][split] if run.result else None) or {}).get(task.metric)
            if score is not None:
                row.scores[seed] = score
    # The seeds that the most rows have. A row that lacks one, or is capped, is not ranked.
    sets = Counter(tuple(row.scores) for row in task.rows if row.scores)
    task.seeds = list(max(sets, key=lambda seeds: (sets[seeds], len(seeds)), default=()))
    whole = [row for row in task.rows if row.scores and row.scores.keys() >= set(task.seeds)]
    whole = [row for row in whole if not row.capped]
    for row in task.rows:
        seeds = task.seeds if row.scores.keys() >= set(task.seeds) else list(row.scores)
        row.estimate = Estimate.of([row.scores[seed] for seed in seeds]) if seeds else None
    errors = {row.name: round(task.sign * row.estimate.mean, 12) for row in whole if row.estimate}
    order = sorted(errors.values())
    for row in whole:
        row.rank = bisect_left(order, errors[row.name]) + 1
        if reference and reference.name in errors and row is not reference:
            task.reference = reference.name
            row.difference = Estimate.of([row.scores[s] - reference.scores[s] for s in task.seeds])
    task.rows.sort(key=lambda row: row.rank or np.inf)


def _mean_ranks(tasks: list[Task]) -> Ranks | None:
    """Of the models that are ranked on every task."""
    places = [{row.name: row.rank for row in task.rows if row.rank} for task in tasks]
    shared = [name for name in places[0] if all(name in each for each in places)]
    if len(tasks) < 2 or len(shared) < 2:
        return None
    return Ranks.of(shared, np.array([[each[name] for name in shared] for each in places], float))
