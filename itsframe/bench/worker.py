"""What happens in the process that trains. It may die, and take only its own run with it."""

import os
import sys
import tempfile
import threading
import time
from contextlib import redirect_stdout, suppress
from functools import lru_cache
from importlib import import_module
from pathlib import Path

import psutil

from itsframe.bench.jobs import Job, Parcel, Terms
from itsframe.bench.ledger import FAILURE
from itsframe.config import resolve
from itsframe.errors import ItsframeError, UsageError, describe
from itsframe.harness.sourcing import Loaded
from itsframe.registry import installed, plugin_versions


def start(parent: int) -> None:
    threading.Thread(target=_follow, args=[parent], daemon=True).start()
    import_module("itsframe.harness.runner")  # now, so that no run's time limit pays for it


def _follow(parent: int) -> None:
    """A killed command must not leave its runs training."""
    with suppress(psutil.NoSuchProcess):
        owner = psutil.Process(parent)
        while owner.is_running() and owner.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)


def work(job: Job, terms: Terms, slot: int) -> dict[str, bytes]:
    """The files of the run's folder; or of its failure."""
    from itsframe.harness.runner import files_of, finish
    from itsframe.training.runtime import share_out

    try:
        with redirect_stdout(sys.stderr):
            _load_plugins(tuple(terms.plugin_files.items()))
            config = resolve(job.config)
            here = plugin_versions(choice.package for choice in config.choices.values())
            if here != job.versions:
                raise UsageError(
                    f"The worker has the plugins {here}, but the suite has {job.versions}."
                )
            sourced = _open(job.parcel).split(config.settings.seed)
            run = finish(config, sourced, share_out(config.settings.device, slot))
            return files_of(run, sourced, model=terms.keep_models)
    except Exception as error:
        return failed(str(error) if isinstance(error, ItsframeError) else describe(error))


def failed(reason: str) -> dict[str, bytes]:
    return {FAILURE: reason.encode(errors="backslashreplace")}


@lru_cache(1)
def _open(parcel: Parcel) -> Loaded:
    return parcel.open()


@lru_cache(1)
def _load_plugins(files: tuple[tuple[str, bytes], ...]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, code in files:
            Path(folder, name).write_bytes(code)
            installed().add_file(Path(folder, name))
