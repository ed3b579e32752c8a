"""Gaussian-weighted sums of each channel's observations, in memory that their number does not set.

The weights of every observation at every query are never held. The sums' slopes are added up
beside them, a piece at a time, and handed to autograd.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int64
from torch import Tensor, nn

from itsframe import Batch, Observations
from itsframe_plugins.layers import LOG2_E

FAR = 1e6  # the squared distance of an observation that is absent
LOWEST_POWER = -64  # of 2 in a weight; far lower, a CPU crawls through denormals
CPU_CELLS, GPU_CELLS = 2**16, 2**24  # in a piece; the first stays in the processor's cache
BLOCK, FEWEST_BLOCKS = 32, 3
NEGLIGIBLE = 20.0  # a weight of e to the minus this is lost beside one of 1


class Blocks(NamedTuple):
    """Rows of queries, each with the observations that count there, as `Batch.flat` gives them."""

    queries: Float[Tensor, "rows queries"]
    counts: Int64[Tensor, "rows channels"]
    segment: Int64[Tensor, " seen"]
    time: Float[Tensor, " seen"]
    value: Float[Tensor, " seen"]


def all_seen(batch: Batch) -> tuple[Int64[Tensor, " seen"], Observations]:
    return batch.flat(spare=True)


def kernel_sums(
    batch: Batch,
    times: Float[Tensor, "batch queries"],
    rate: Float[Tensor, " channels"],
    factors: tuple[float, ...],
    absent: Bool[Tensor, " seen"] | None = None,
) -> tuple[
    Float[Tensor, "factors 2 batch queries channels"], Float[Tensor, "batch queries channels"]
]:
    """The sums of the weights and of the weighted values, and the least squared distance.

    A weight is exp(-factor * rate * (squared distance - the least)), so no sum underflows.
    `absent` marks those of `all_seen` to leave out.
    """
    moved = [(rate, "excess"), (times[..., None], "offset")] if torch.is_grad_enabled() else []
    moved = [(source, name) for source, name in moved if source.requires_grad]
    with torch.no_grad():
        # A GPU would have to wait to learn the blocks' sizes.
        if absent is None and times.is_cpu and times.shape[1] >= FEWEST_BLOCKS * BLOCK:
            blocks = _nearby(batch, times, (NEGLIGIBLE / min(factors) / rate).sqrt())
        else:
            segment, seen = batch.once(all_seen)
            blocks = Blocks(times, batch.count(), segment, seen.time, seen.value)
        found = _add_up(blocks, rate, factors, absent, [name for _, name in moved])
    by_block = (part.unflatten(-2, (-1, len(batch), batch.channels)) for part in found)
    (sums, *slopes), nearest = (
        part.movedim(-4, -2).flatten(-2)[..., : times.shape[1]].mT for part in by_block
    )
    multiples = torch.stack([rate.new_full((1, 1, 1, 1), -factor) for factor in factors])
    for (source, name), slope in zip(moved, slopes, strict=True):
        chain = multiples if name == "excess" else 2 * multiples * rate.detach()
        sums = sums + chain * (source - source.detach()) * slope
    return sums, nearest


def _nearby(
    batch: Batch, times: Float[Tensor, "batch queries"], reach: Float[Tensor, " channels"]
) -> Blocks:
    """A row for each block of queries. A channel's part ends `reach` past their neighbours."""
    count = math.ceil(times.shape[1] / BLOCK)
    times = nn.functional.pad(times, (0, count * BLOCK - times.shape[1]), mode="replicate")
    times, rows = torch.cat(times.split(BLOCK, dim=1)), batch.repeat(count)
    ends = torch.stack(times.aminmax(dim=1), dim=1)
    before, after = (
        (side.distance + reach[:, None]).where(side.exists, 0) for side in rows.neighbours(ends)
    )
    start, end = ends[:, :1] - before[..., 0], ends[:, 1:] + after[..., 1]
    segment, seen = rows.flat(start.clamp(0, 1), end.clamp(0, 1))
    counts = segment.bincount(minlength=len(rows) * batch.channels).view(len(rows), -1)
    return Blocks(times, counts, segment, seen.time, seen.value)


def _add_up(
    blocks: Blocks,
    rate: Tensor,
    factors: tuple[float, ...],
    absent: Tensor | None,
    slopes: list[str],
) -> tuple[Float[Tensor, "_ factors 2 segments queries"], Float[Tensor, "segments queries"]]:
    """The sums, and then the same with each weight times its excess or offset."""
    times, counts, segment, time, value = blocks
    channels, counts = counts.shape[1], nn.functional.pad(counts.flatten(), (0, 1))  # the spare
    shape, starts = (counts.shape[0], times.shape[1]), counts.cumsum(0) - counts
    series = (segment // channels).clamp(max=times.shape[0] - 1)
    rates = rate[segment % channels, None]
    # Each piece adds to every segment's sums, so it should be no smaller than they are.
    size = max((CPU_CELLS if times.is_cpu else GPU_CELLS) // shape[1], 2 * shape[0])

    def pieces() -> Iterator[tuple[slice, Tensor, Tensor]]:
        for first in range(0, segment.shape[0], size):
            part = slice(first, first + size)
            offset = times.index_select(0, series[part]).sub_(time[part, None])
            squares = offset.square()
            yield (
                part,
                offset,
                squares if absent is None else squares.add_(FAR * absent[part, None]),
            )

    nearest = times.new_full(shape, FAR)
    for part, _, squares in pieces():
        nearest.scatter_reduce_(0, segment[part, None].expand_as(squares), squares, "amin")

    sums = times.new_zeros(1 + len(slopes), len(factors), 2, *shape)
    for part, offset, squares in pieces():
        terms = {"offset": offset, "excess": squares.sub_(nearest.index_select(0, segment[part]))}
        rows = torch.arange(offset.shape[0], device=times.device)
        bags = (starts - part.start).clamp_(0, offset.shape[0])
        for factor, totals in zip(factors, sums.unbind(1), strict=True):
            powers = terms["excess"] * (-factor * LOG2_E * rates[part])
            weights = powers.clamp_(min=LOWEST_POWER).exp2_()
            weighted = weights, *(weights * terms[name] for name in slopes)
            for table, (mass, total) in zip(weighted, totals, strict=True):
                for target, values in (mass, None), (total, value[part]):
                    target += nn.functional.embedding_bag(
                        rows, table, bags, mode="sum", per_sample_weights=values
                    )
    return sums[..., :-1, :], nearest[:-1]
