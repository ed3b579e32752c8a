"""`itsframe bench`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from itsframe.bench.suite import Suite, shipped
from itsframe.cli.applying import require, tell
from itsframe.cli.choosing import RUN, TRAINING
from itsframe.cli.flags import (
    PLUGIN_FILES,
    Command,
    Flag,
    command,
    data_flags,
    option_flags,
    words,
)
from itsframe.config import DATA, resolve
from itsframe.errors import ItsframeError, UsageError, printable
from itsframe.files import MODEL
from itsframe.registry import installed
from itsframe.settings import Settings

if TYPE_CHECKING:
    from itsframe.bench.ledger import Ledger
    from itsframe.bench.planning import Planned

HELP = "Run whatever a suite of data sets, models and seeds still lacks, and rank the results."
ON_OWN_DATA = ["cat", "cat_no_moment", "cat_scan", "gru_d", "gru_interp", "ipn", "mtan"]
OWN_FLAGS = [
    Flag("suite", str, f"A TOML file, or one of: {', '.join(shipped())}.", positional=True),
    Flag("out", Path, "The folder of results.", RUN),
    Flag(
        "models", list[str], "Only these, as in cat,gru_d. One that the suite lacks is added.", RUN
    ),
    Flag("datasets", list[str], "Only these of the suite's.", RUN),
    Flag("seeds", list[str], "In place of the suite's, as in 0,1,2.", RUN),
    Flag("reuse", list[Path], "Folders or bundles from which to take finished runs.", RUN),
    Flag("dry_run", bool, "List the runs that are missing, and do none.", RUN),
    Flag("workers", int, "Runs at once. Default: the cores, divided by --threads.", RUN),
    Flag("scheduler", str, "The address of a Dask scheduler to run on.", RUN),
    Flag("timeout", float, "Seconds after which a run is stopped, and marked as failed.", RUN),
    Flag(
        "keep_models", bool, "Keep each run's model and predictions, and not only its result.", RUN
    ),
]


def build(tokens: list[str]) -> Command:
    settings = [flag for flag in option_flags(None, Settings, {}, TRAINING) if flag.key != "seed"]
    flags = [*OWN_FLAGS, PLUGIN_FILES._replace(group=RUN), *settings, *data_flags({})]
    return command(flags, _bench, HELP)


def _bench(typed: dict[str, Any]) -> None:
    require(
        typed,
        "bench SUITE --out DIR, or itsframe bench --data FILE --out DIR",
        "out",
        DATA if DATA in typed else "suite",
    )
    own = {flag.key: typed.pop(flag.key, None) for flag in OWN_FLAGS}
    for name in "workers", "timeout":
        if own[name] is not None and not 0 < own[name] <= 1e7:
            raise UsageError(f"--{name} must be more than 0, and at most 10 million.")
    suite = _suite(own, typed.pop(DATA, None))
    cells = suite.cells(typed)
    if not own["scheduler"] and not own["dry_run"]:
        _check_devices({cell.config.settings.device for cell in cells})

    from itsframe.bench import backends, running
    from itsframe.bench.jobs import Parcels, Terms
    from itsframe.bench.ledger import Ledger
    from itsframe.bench.planning import key_of, plan
    from itsframe.report import tables
    from itsframe.report.collecting import collect, of_ledger
    from itsframe.report.ranking import Leaderboard

    ledger = Ledger(own["out"].expanduser())
    elsewhere = {
        key_of(run.result): run.result for run in collect(own["reuse"] or []) if run.result
    }

    def is_needed(key: str) -> bool:
        return not (own["dry_run"] or key in elsewhere or ledger.has(key))

    with Parcels() as parcels:
        planned = list(plan(suite, cells, parcels, is_needed))
        if len(problems := {each.problem for each in planned}) == 1 and (problem := problems.pop()):
            raise UsageError(problem)
        todo = [
            each for each in running.missing(planned, ledger) if each.entry.key not in elsewhere
        ]
        total = len({each.entry.key for each in planned})
        done = f"{suite.name}: {total - len(todo):,} of {total:,} runs are done."
        tell(filter(None, [suite.summary, done]))
        if own["dry_run"]:
            for entry, _, problem in todo:
                print(printable(f"{entry}{f': cannot run. {problem}' if problem else ''}"))
            return
        workers = own["workers"] or max(
            _cores() // max(c.config.settings.threads for c in cells), 1
        )
        backend = (
            backends.Dask(own["scheduler"], own["workers"])
            if own["scheduler"]
            else backends.Local(workers)
        )
        for key in elsewhere.keys() & {each.entry.key for each in planned}:
            ledger.adopt(key, elsewhere[key])
        _enter(ledger, planned, keep_models=own["keep_models"])
        code = {str(path.absolute()): path.read_bytes() for path in installed().files.values()}
        terms = Terms(own["timeout"], bool(own["keep_models"]), code)
        failures = running.run_all(todo, ledger, backend, terms, lambda line: tell([line]))

    found = list(of_ledger(ledger, [each.entry for each in planned]))
    print(printable(tables.terminal(Leaderboard.of(found, None, None))))
    if failures:
        raise ItsframeError(
            f"{failures} of {total} runs failed. The same command tries them again."
        )


def _check_devices(names: set[str]) -> None:
    """Once, and not as the failure of every run. torch is slow to import, so only if in doubt."""
    for name in names - {"auto", "cpu"}:
        from itsframe.training.runtime import choose_device

        choose_device(name)


def _enter(ledger: "Ledger", planned: "list[Planned]", *, keep_models: bool) -> None:
    entries = [each.entry for each in planned]
    if replaced := ledger.enter(entries, {each.entry.key for each in planned if each.problem}):
        first = f"{len(replaced):,} finished runs, such as {replaced[0]},"
        tell([f"{first} had other settings or data. They stay on disk, but leave the report."])
    finished = [ledger.place(entry.key) for entry in entries if ledger.has(entry.key)]
    if keep_models and (bare := [place for place in finished if not (place / MODEL).exists()]):
        tell([f"{len(bare):,} finished runs kept no model. To get one, delete its run: {bare[0]}"])


def _suite(own: dict[str, Any], data: dict[str, Any] | None) -> Suite:
    models = words(own["models"])
    if own["suite"]:
        suite = Suite.read(own["suite"])
    else:
        names = models or ON_OWN_DATA
        suite = Suite(name="own data", models={name: {} for name in names}, reference=names[0])
    if data:
        suite = suite.on(resolve({DATA: data}).data_name, {DATA: data})
    if own["seeds"]:
        if not all(map(str.isdecimal, seeds := words(own["seeds"]))):
            raise UsageError("--seeds takes whole numbers, as in 0,1,2.")
        suite = suite.with_seeds(list(map(int, seeds)))
    return suite.narrowed(words(own["datasets"]), models)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
