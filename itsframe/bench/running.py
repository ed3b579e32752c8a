"""Runs whatever a suite still lacks."""

import json
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from filelock import Timeout

from itsframe.bench.backends import Backend
from itsframe.bench.jobs import Terms
from itsframe.bench.ledger import FAILURE, Ledger
from itsframe.bench.planning import Planned
from itsframe.bench.worker import failed
from itsframe.files import RESULT


def missing(planned: list[Planned], ledger: Ledger) -> list[Planned]:
    """Cells that share a run count once."""
    return list(
        {each.entry.key: each for each in planned if not ledger.has(each.entry.key)}.values()
    )


def run_all(
    todo: list[Planned], ledger: Ledger, backend: Backend, terms: Terms, tell: Callable[[str], None]
) -> int:
    """Return how many failed."""
    tally, counting, stopping = Counter[bool](), threading.Lock(), threading.Event()

    def attempt(planned: Planned, patience: float) -> Planned | None:
        """Give it back if another command has it in hand."""
        entry, job, problem = planned
        try:
            with ledger.lock(entry.key).acquire(timeout=patience, cancel_check=stopping.is_set):
                outcome = "done by another command"
                if not ledger.has(entry.key) and not stopping.is_set():
                    files = backend.run(job, terms) if job else failed(problem or "")
                    if stopping.is_set() and RESULT not in files:
                        return None  # an interruption is no failure of the run
                    ledger.store(entry.key, files)
                    outcome = _outcome(files, entry.metric)
        except Timeout:
            return planned
        with counting:
            tally[ledger.has(entry.key)] += 1
            tell(f"[{tally.total()}/{len(todo)}] {entry}: {outcome}")
        return None

    threads = ThreadPoolExecutor(backend.capacity)
    try:
        held = list(filter(None, threads.map(lambda planned: attempt(planned, 0), todo)))
        list(threads.map(lambda planned: attempt(planned, -1), held))
    finally:
        stopping.set()
        threads.shutdown(wait=False, cancel_futures=True)
        backend.close()
    return tally[False]


def _outcome(files: dict[str, bytes], metric: str) -> str:
    if RESULT not in files:
        return f"FAILED. {files[FAILURE].decode()}"
    result = json.loads(files[RESULT])
    score = result["metrics"]["test"][metric]
    shown = "undefined" if score is None else f"{score:.3f}"
    return f"{metric} {shown}, {result['seconds']['total']:.1f} s"
