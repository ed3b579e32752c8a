"""Where jobs run: in processes here, or in the same processes on a Dask cluster's machines."""

import itertools
import multiprocessing
import os
import queue
import sys
import threading
from abc import ABC, abstractmethod
from concurrent.futures import CancelledError, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from typing import Any

import psutil

from itsframe.bench import worker
from itsframe.bench.jobs import Job, Parcel, Terms, discard
from itsframe.errors import ItsframeError, UsageError

Files = dict[str, bytes]
CONNECT_SECONDS = 15
MOST_IN_FLIGHT = 256


class Slot:
    """A process that is kept warm from run to run, and replaced when it dies or overruns."""

    def __init__(self, number: int) -> None:
        self._number = number
        self._pool: ProcessPoolExecutor | None = None

    def run(self, job: Job, terms: Terms) -> Files:
        try:
            return self._ready().submit(worker.work, job, terms, self._number).result(terms.timeout)
        except TimeoutError:
            self.stop()
            return worker.failed(f"It was stopped after {terms.timeout:g} s.")
        except BrokenProcessPool:
            self.stop()
            return worker.failed("Its process crashed or was killed, perhaps for lack of memory.")

    def stop(self) -> None:
        pool, self._pool = self._pool, None
        if pool is not None:
            with suppress(psutil.NoSuchProcess):
                self._process.kill()
            pool.shutdown(cancel_futures=True)

    def _ready(self) -> ProcessPoolExecutor:
        if self._pool is not None:
            try:
                self._pool.submit(int).result()
                return self._pool
            except BrokenProcessPool:  # it died between runs, through no fault of this one
                self.stop()
        pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self._process, self._pool = psutil.Process(pool.submit(os.getpid).result()), pool
        pool.submit(worker.start, os.getpid()).result()
        return pool


class Backend(ABC):
    capacity: int
    """The jobs that it should be given at once."""

    @abstractmethod
    def run(self, job: Job, terms: Terms) -> Files:
        """Called from several threads."""

    @abstractmethod
    def close(self) -> None: ...


class Local(Backend):
    def __init__(self, workers: int) -> None:
        self.capacity, self._slots = workers, [Slot(number) for number in range(workers)]
        self._free: queue.SimpleQueue[Slot] = queue.SimpleQueue()
        for slot in self._slots:
            self._free.put(slot)

    def run(self, job: Job, terms: Terms) -> Files:
        slot = self._free.get()
        try:
            return slot.run(job, terms)
        finally:
            self._free.put(slot)

    def close(self) -> None:
        for slot in self._slots:
            slot.stop()


class Dask(Backend):
    def __init__(self, address: str, in_flight: int | None) -> None:
        try:
            import distributed
        except ImportError:
            raise UsageError(
                '--scheduler needs an extra. In a clone: pip install ".[dask]"'
            ) from None
        try:
            self._client = distributed.Client(
                address, timeout=CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise UsageError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
        self._killed, self._folders = distributed.KilledWorker, set[str]()
        self._sending = threading.Lock()
        if not self._client.nthreads():
            print("The cluster has no workers yet. Waiting for them.", file=sys.stderr)
        self.capacity = in_flight or MOST_IN_FLIGHT

    def run(self, job: Job, terms: Terms) -> Files:
        self._folders.add(job.parcel.folder)
        try:
            while isinstance(answer := self._call(_run_there, job, terms), str):
                self._send(job.parcel, answer)
        except self._killed:
            return worker.failed("The workers that took it were killed.")
        except (CancelledError, OSError) as error:
            raise ItsframeError(
                f"The Dask cluster was lost: {error}\nThe same command goes on from here."
            ) from error
        return answer

    def close(self) -> None:
        with suppress(Exception):  # the cluster may be gone already
            for folder in self._folders:
                self._client.run(discard, folder)
        self._client.close()

    def _call(self, function: Any, *arguments: Any) -> Any:
        return self._client.submit(function, *arguments, pure=False).result()

    def _send(self, parcel: Parcel, address: str) -> None:
        # One at a time, so that all the jobs which lack a parcel do not each send it.
        with self._sending, suppress(OSError, KeyError):  # a worker that left is no matter
            if not self._client.run(_holds, parcel, workers=[address])[address]:
                self._client.run(parcel.deliver, parcel.path.read_bytes(), workers=[address])


_slots = threading.local()
_numbers = itertools.count()


def _holds(parcel: Parcel) -> bool:
    return parcel.path.exists()


def _run_there(job: Job, terms: Terms) -> Files | str:
    """On a Dask worker. If its machine lacks the data, it answers with its address instead."""
    from distributed import get_worker

    if not _holds(job.parcel):
        return str(get_worker().address)
    # Dask's threads would share torch's random state, and cannot be stopped. A process can.
    multiprocessing.current_process().daemon = False
    if not hasattr(_slots, "own"):
        _slots.own = Slot(next(_numbers))
    return _slots.own.run(job, terms)
