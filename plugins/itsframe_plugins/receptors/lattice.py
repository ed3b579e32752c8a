"""Windows whose query times lie on one lattice, so that a glimpse is a read from a table.

A window is centred on a whole *position* p, the moment p / resolution. Its queries are the lattice
columns p to p + points - 1. Every read gives the windows at p and at p + 1, for the caller to blend.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import final

import torch
from jaxtyping import Float, Int64
from torch import Tensor, nn

from itsframe import Batch

ZOOM = 5  # the coarse view's width, in fine windows

Signal = Callable[[Batch, Float[Tensor, "batch queries"]], Float[Tensor, "batch queries size"]]


@dataclass(frozen=True)
class Lattice:
    points: int
    width: float

    @property
    def resolution(self) -> float:
        return self.points / self.width

    def time(self, column: Tensor) -> Tensor:
        return (column - (self.points - 1) / 2) / self.resolution


class LatticeTable(nn.Module, ABC):
    """Reads a stored table if there is one, and otherwise computes only the stretch it needs."""

    taps: Tensor

    def __init__(self, lattice: Lattice, planes: int, reach: int, *, fixed: bool) -> None:
        super().__init__()
        self.lattice, self.reach, self.fixed = lattice, reach, fixed
        # One spare position, in case float32 rounds the last moment up to it.
        self.length = int(lattice.resolution) + 1 + reach
        layout = torch.arange(planes)[:, None] * self.length + torch.arange(reach)
        taps = self.select(layout[None])[0]
        self.register_buffer("taps", taps.contiguous(), persistent=False)

    @abstractmethod
    def compute(
        self, batch: Batch, first: Int64[Tensor, " batch"], length: int
    ) -> Float[Tensor, "batch planes length"]:
        """The table's columns from `first` on. A read at position p uses `reach` of them from p."""

    @abstractmethod
    def select(self, stretch: Tensor) -> Tensor:
        """From (batch, planes, reach), pick what a read gives, as (batch, 2, ...)."""

    def read(self, batch: Batch, position: Int64[Tensor, " batch"]) -> Tensor:
        table = batch.stored_table(self._whole) if self.fixed else None
        if table is None:
            return self.select(self.compute(batch, position, self.reach))
        taps = self.taps
        index = position.add(batch.rows, alpha=table.stride(0)).unsqueeze(1) + taps.view(-1)
        return table.view(-1).index_select(0, index.view(-1)).view(-1, *taps.shape)

    def _whole(self, batch: Batch) -> Tensor:
        return self.compute(batch, torch.zeros_like(batch.rows), self.length)


@final
class Views(LatticeTable):
    """A signal in the fine window and, mean-pooled, in the coarse one. It is 0 off the timeline.

    A read is (batch, 2, scales, size, points).
    """

    def __init__(self, lattice: Lattice, signal: Signal, size: int, scales: int, *, fixed: bool):
        self.signal, self.scales, self.points = signal, scales, lattice.points
        self.margin = lattice.points * (ZOOM // 2) * (scales - 1)
        super().__init__(lattice, scales * size, lattice.points + 2 * self.margin + 1, fixed=fixed)

    def compute(self, batch: Batch, first: Tensor, length: int) -> Tensor:
        spare = (ZOOM - 1) * (self.scales - 1)
        columns = torch.arange(length + spare, device=batch.device) - self.margin
        times = self.lattice.time(first[:, None] + columns)
        on_timeline = ((times >= 0) & (times <= 1))[:, None]
        fine = self.signal(batch, times.clamp(0, 1)).transpose(1, 2) * on_timeline
        if self.scales == 1:
            return fine
        coarse = sum(fine[..., shift : shift + length] for shift in range(ZOOM)) / ZOOM
        return torch.cat([fine[..., :length], coarse], dim=1)

    def select(self, stretch: Tensor) -> Tensor:
        pair = torch.stack([stretch[..., :-1], stretch[..., 1:]], dim=1)
        fine, *coarse = pair.chunk(self.scales, dim=2)
        fine = fine[..., self.margin : self.margin + self.points]
        return torch.stack([fine, *(view[..., ::ZOOM] for view in coarse)], dim=2)


@final
class Edges(LatticeTable):
    """Where each channel's first and last observations in the fine window lie, and their values."""

    queries: Tensor

    def __init__(self, lattice: Lattice, channels: int) -> None:
        super().__init__(lattice, 4 * channels, 2, fixed=True)
        self.register_buffer("queries", torch.arange(float(lattice.points)), persistent=False)

    def hold(
        self,
        batch: Batch,
        position: Int64[Tensor, " batch"],
        values: Float[Tensor, "batch 2 channels points"],
    ) -> Float[Tensor, "batch 2 channels points"]:
        """Make values flat beyond the window's own observations, and 0 if it has none."""
        first, first_value, last, last_value = self.read(batch, position).unbind(2)
        queries = self.queries
        return torch.where(queries < first, first_value, values).where(queries <= last, last_value)

    def compute(self, batch: Batch, first: Tensor, length: int) -> Tensor:
        points, resolution = self.lattice.points, self.lattice.resolution
        start = first[:, None] + torch.arange(length, device=batch.device) - 0.5
        _, earliest = batch.neighbours(self.lattice.time(start), inclusive="after")
        latest, _ = batch.neighbours(self.lattice.time(start + points))
        filled = earliest.exists & (earliest.distance <= self.lattice.width + batch.TOLERANCE)
        planes = [
            (earliest.distance * resolution - 0.5).where(filled, points),
            earliest.value * filled,
            points - 0.5 - latest.distance * resolution,
            latest.value * filled,
        ]
        return torch.cat(planes, dim=1)

    def select(self, stretch: Tensor) -> Tensor:
        return stretch.transpose(1, 2).unflatten(2, (4, -1, 1))
