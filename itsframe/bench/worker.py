"""What happens in the process that trains. It may die, and take only its own run with it."""

import os
import signal
import sys
import tempfile
import threading
import time
from contextlib import redirect_stdout, suppress
from functools import lru_cache
from importlib import import_module
from pathlib import Path

import psutil
from threadpoolctl import threadpool_limits

from itsframe.bench.jobs import Job, Parcel, Terms
from itsframe.bench.ledger import FAILURE
from itsframe.config import resolve
from itsframe.errors import ItsframeError, UsageError, describe
from itsframe.harness.sourcing import Loaded
from itsframe.registry import installed


def start(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the command to act on
    threading.Thread(target=_follow, args=[parent], daemon=True).start()
    os.environ["OMP_NUM_THREADS"] = "1"  # the cores are shared out by --workers and --threads
    threadpool_limits(1)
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
            if config.versions != job.versions:
                raise UsageError(
                    f"The worker has the plugins {config.versions}, but the suite has "
                    f"{job.versions}."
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
    """From their own places, where they may have neighbours; or else from the copies sent."""
    with tempfile.TemporaryDirectory() as folder:
        for name, code in files:
            path = Path(name)
            if not path.is_file() or path.read_bytes() != code:
                (path := Path(folder, path.name)).write_bytes(code)
            with suppress(UsageError):  # only the runs that need it are to fail
                installed().add_file(path)
