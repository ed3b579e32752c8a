"""Windows whose query times lie on one lattice, so that a glimpse is a copy from a table.

A window is centred on a whole *position* p, the moment p / resolution, and its queries are the
lattice columns from p on. A read gives the windows at p and at p + 1, for the caller to blend.
It comes from the stored table if there is one, and otherwise from a table of just those two
positions.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import final

import torch
from jaxtyping import Float, Int64
from torch import Tensor, nn

from itsframe import Batch

ZOOM = 5  # the coarse view's width, in fine windows
TINY_TABLE = 8  # channels, over all its series

Signal = Callable[[Batch, Tensor], Tensor]  # from (batch, queries) to (batch, queries, size)


@dataclass(frozen=True)
class Lattice:
    points: int
    width: float

    @property
    def resolution(self) -> float:
        return self.points / self.width

    @property
    def positions(self) -> int:
        # Up to the end's right-hand neighbour, and one more in case float32 rounds the end up.
        return int(self.resolution) + 3

    def time(self, column: Tensor) -> Tensor:
        return (column - (self.points - 1) / 2) / self.resolution


@final
class Views(nn.Module):
    """Signals in the fine window and, mean-pooled, in the coarse one. They are 0 off the timeline.

    A feature's table holds its samples, then its pooled samples once for each of the `ZOOM` ways
    in which pools can line up with the lattice. So every view is one consecutive run of entries.
    """

    stored_starts: Tensor
    local_starts: Tensor

    def __init__(self, lattice: Lattice, signals: Sequence[Signal], scales: int, *, fixed: bool):
        super().__init__()
        self.lattice, self.signals, self.scales, self.fixed = lattice, signals, scales, fixed
        starts = self._starts(lattice.positions)
        pairs = torch.stack([starts[:-1], starts[1:]], dim=1)
        self.register_buffer("stored_starts", pairs, persistent=False)
        self.register_buffer("local_starts", self._starts(2), persistent=False)

    def forward(
        self, batch: Batch, position: Int64[Tensor, " batch"]
    ) -> Float[Tensor, "batch 2 scales size points"]:
        points = self.lattice.points
        stored = batch.once(self._stored) if self.fixed else None
        if stored is None:
            entries = self.local_starts + torch.arange(points, device=batch.device)
            return self._table(batch, position, 2)[..., entries].movedim(1, 3)
        runs, offsets = stored
        starts = self.stored_starts.index_select(0, position) + offsets
        return runs.index_select(0, starts.view(-1)).view(*starts.shape, points)

    def _stored(self, batch: Batch) -> tuple[Tensor, Tensor] | None:
        """Every run in the stored table, and where each of this batch's features begins."""
        if (table := batch.stored_table(self._whole)) is None:
            return None
        _, size, length = table.shape
        features = torch.arange(0, size * length, length, device=batch.device)
        offsets = features.add(batch.rows.view(-1, 1, 1, 1), alpha=size * length)
        return table.view(-1).unfold(0, self.lattice.points, 1), offsets

    def _whole(self, batch: Batch) -> Tensor:
        return self._table(batch, None, self.lattice.positions)

    def _table(
        self, batch: Batch, first: Tensor | None, positions: int
    ) -> Float[Tensor, "batch size _"]:
        """From each series' own `first` position, or else from 0."""
        fine, pools = self._lengths(positions)
        if self.scales == 1:
            return self._sample(batch, first, 0, fine)
        margin = self.lattice.points * (ZOOM // 2)
        samples = self._sample(batch, first, -margin, (pools + 1) * ZOOM - 1)
        pooled = samples.unfold(2, pools * ZOOM, 1).mean(dim=2)
        alignments = (pooled[..., shift::ZOOM] for shift in range(ZOOM))
        return torch.cat([samples[..., margin : margin + fine], *alignments], dim=2)

    def _starts(self, positions: int) -> Int64[Tensor, "positions scales 1"]:
        fine, pools = self._lengths(positions)
        position = torch.arange(positions)[:, None]
        coarse = fine + position % ZOOM * pools + position // ZOOM
        return torch.stack([position, coarse][: self.scales], dim=1)

    def _lengths(self, positions: int) -> tuple[int, int]:
        overhang = self.lattice.points - 1
        return positions + overhang, math.ceil(positions / ZOOM) + overhang

    def _sample(self, batch: Batch, first: Tensor | None, start: int, columns: int) -> Tensor:
        if first is None:  # half of a whole table is off the timeline, and need not be worked out
            low = max((self.lattice.points - 1) // 2 - 1, start)
            high = min(low + self.lattice.positions + 1, start + columns)
            inside = self._sample(batch, torch.zeros_like(batch.rows), low, high - low)
            return nn.functional.pad(inside, (low - start, start + columns - high))
        # One column more, before the first: an imputer may pool the stretch between two queries.
        column = torch.arange(start - 1, start + columns, device=batch.device)
        times = self.lattice.time(first[:, None] + column)
        on_timeline = times.clamp(0, 1)
        samples = [signal(batch, on_timeline).transpose(1, 2) for signal in self.signals]
        return (torch.cat(samples, dim=1) * (times == on_timeline)[:, None])[..., 1:]


@final
class Edges(nn.Module):
    """Each channel's first and last value in the fine window, and the queries between the two."""

    queries: Tensor

    def __init__(self, lattice: Lattice) -> None:
        super().__init__()
        self.lattice = lattice
        self.register_buffer("queries", torch.arange(float(lattice.points)), persistent=False)

    def hold(
        self,
        batch: Batch,
        position: Int64[Tensor, " batch"],
        values: Float[Tensor, "batch 2 channels points"],
    ) -> None:
        """In place, make values flat beyond the window's own observations, or 0 if it has none."""
        # The table costs as much as a hundred glimpses. It pays if it is reused, or if it is tiny.
        pays = self.training or len(batch.store) * batch.channels <= TINY_TABLE
        stored = batch.once(self._stored) if pays else None
        edges = self._table(batch, position, 2) if stored is None else stored[batch.rows, position]
        first, first_value, last, last_value = edges.unbind(2)
        # Each weight is 0 or 1. On a CPU this is several times faster than `where`.
        queries = self.queries
        values.lerp_(first_value, (first - queries).clamp_(0, 1))
        values.lerp_(last_value, (queries - last).clamp_(0, 1))

    def _stored(self, batch: Batch) -> Tensor | None:
        table = batch.stored_table(self._whole)
        return None if table is None else table.unfold(1, 2, 1).movedim(-1, 2)

    def _whole(self, batch: Batch) -> Tensor:
        return self._table(batch, torch.zeros_like(batch.rows), self.lattice.positions)

    def _table(
        self, batch: Batch, first: Tensor, positions: int
    ) -> Float[Tensor, "batch positions 4 channels 1"]:
        points, resolution = self.lattice.points, self.lattice.resolution
        start = first[:, None] + torch.arange(positions, device=batch.device) - 0.5
        _, earliest = batch.neighbours(self.lattice.time(start), inclusive="after")
        latest, _ = batch.neighbours(self.lattice.time(start + points))
        filled = earliest.exists & (earliest.distance <= self.lattice.width + batch.TOLERANCE)
        edges = [
            (earliest.distance * resolution - 0.5).ceil().where(filled, points),
            earliest.value * filled,
            (points - 0.5 - latest.distance * resolution).floor(),
            latest.value * filled,
        ]
        return torch.stack(edges, dim=1).movedim(3, 1)[..., None]
