"""Training steps as CUDA graphs, since their kernels take longer to launch than to run."""

import warnings
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from itsframe.nn.batch import Batch
from itsframe.nn.component import Losses
from itsframe.nn.stand_in import StandIn

MOST_SHAPES = 32
WAIT_WARNING = "called a synchronizing CUDA operation"


class Update(NamedTuple):
    """One optimiser step, and where it leaves its loss terms."""

    graph: torch.cuda.CUDAGraph
    names: list[str]
    terms: Tensor


class Recording(NamedTuple):
    rows: Tensor
    """Where the graphs read which series to take."""
    updates: list[Update]


class Replay:
    """Does what `descend` does. A shape's first batch is a trial, and its second is recorded.

    A trial ends all replay if it waits for the GPU, which cannot be recorded, or if it leaves no
    room for the graphs' own copy of a step's memory.
    """

    def __init__(self, descend: Callable[[Batch], Iterator[Losses]]) -> None:
        self._descend, self._pool = descend, torch.cuda.graph_pool_handle()
        self._update_counts: dict[Hashable, int] = {}
        self.recordings: dict[Hashable, Recording] = {}
        self._has_tables = self._has_ended = False

    def __call__(self, batch: Batch) -> Iterator[Losses]:
        if self._has_ended:
            return self._descend(batch)
        stand_in = StandIn.of(batch)
        shape = stand_in.shape
        if shape in self._update_counts:
            if shape not in self.recordings:
                self.recordings[shape] = self._record(stand_in, self._update_counts[shape])
            return _play(self.recordings[shape], batch)
        if self._has_tables and len(self._update_counts) < MOST_SHAPES:
            return self._try(stand_in)
        self._has_tables = True  # building them is a wait, but only in the first step
        return self._descend(stand_in)

    def _try(self, batch: StandIn) -> Iterator[Losses]:
        updates, count = self._descend(batch), 0
        while True:
            with self._watching_for_a_wait():
                terms = next(updates, None)
            if terms is None:
                break
            count += 1
            yield terms
        self._update_counts[batch.shape] = count
        free, _ = torch.cuda.mem_get_info(batch.rows.device)
        self._has_ended |= free < torch.cuda.memory_reserved(batch.rows.device)
        if self._has_ended:
            self.recordings.clear()

    @contextmanager
    def _watching_for_a_wait(self) -> Iterator[None]:
        mode = torch.cuda.get_sync_debug_mode()
        with warnings.catch_warnings(record=True, action="always") as caught:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                yield
            finally:
                torch.cuda.set_sync_debug_mode(mode)
        self._has_ended |= any(WAIT_WARNING in str(each.message) for each in caught)

    def _record(self, batch: StandIn, count: int) -> Recording:
        """Nothing runs here. Graphs can share memory, as none reads what another batch's left."""
        losses, updates, stream = self._descend(batch), [], _stream(batch.rows.device)
        for _ in range(count):
            graph = torch.cuda.CUDAGraph()
            with (
                torch.cuda.device(stream.device),
                torch.cuda.graph(graph, self._pool, stream, capture_error_mode="thread_local"),
            ):
                terms = next(losses)
                updates.append(Update(graph, list(terms), torch.stack(list(terms.values()))))
                if len(updates) == count:
                    next(losses, None)  # whatever a plugin does after its last step
        return Recording(batch.rows, updates)


def _play(recording: Recording, batch: Batch) -> Iterator[Losses]:
    recording.rows.copy_(batch.rows)
    for graph, names, terms in recording.updates:
        graph.replay()
        yield dict(zip(names, terms.clone(), strict=True))


@cache
def _stream(device: torch.device) -> torch.cuda.Stream:
    """One for all runs, as cuBLAS keeps a workspace for each stream that it has seen."""
    return torch.cuda.Stream(device)
