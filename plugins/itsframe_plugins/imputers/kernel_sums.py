"""Gaussian-weighted sums of each channel's observations, in memory that their number does not set.

The weights of every observation at every query are never held. The sums' slopes are added up
beside them, a piece at a time, and handed to autograd.
"""

from collections.abc import Iterator

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from itsframe import Batch
from itsframe_plugins.layers import LOG2_E

FAR = 1e6  # the squared distance of an observation that is absent
LOWEST_POWER = -64  # of 2 in a weight; far lower, a CPU crawls through denormals
CPU_CELLS, GPU_CELLS = 2**16, 2**24  # in a piece; the first stays in the processor's cache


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
    `absent` marks those of `batch.flat()` to leave out.
    """
    moved = [(rate, "excess"), (times[..., None], "offset")] if torch.is_grad_enabled() else []
    moved = [(source, name) for source, name in moved if source.requires_grad]
    with torch.no_grad():
        found = _add_up(batch, times, rate, factors, absent, [name for _, name in moved])
    (sums, *slopes), nearest = (
        part.unflatten(-2, (len(batch), batch.channels)).transpose(-1, -2) for part in found
    )
    multiples = torch.stack([rate.new_full((1, 1, 1, 1), -factor) for factor in factors])
    for (source, name), slope in zip(moved, slopes, strict=True):
        chain = multiples if name == "excess" else 2 * multiples * rate.detach()
        sums = sums + chain * (source - source.detach()) * slope
    return sums, nearest


def _add_up(
    batch: Batch,
    times: Tensor,
    rate: Tensor,
    factors: tuple[float, ...],
    absent: Tensor | None,
    slopes: list[str],
) -> tuple[Float[Tensor, "_ factors 2 segments queries"], Float[Tensor, "segments queries"]]:
    """The sums, and then the same with each weight times its excess or offset."""
    segment, seen = batch.once(Batch.flat)
    counts = batch.count().flatten()
    shape, starts = (counts.shape[0], times.shape[1]), counts.cumsum(0) - counts
    series, rates = segment // batch.channels, rate[segment % batch.channels, None]
    # Each piece adds to every segment's sums, so it should be no smaller than they are.
    size = max((CPU_CELLS if times.is_cpu else GPU_CELLS) // shape[1], 2 * shape[0])

    def pieces() -> Iterator[tuple[slice, Tensor, Tensor]]:
        for first in range(0, segment.shape[0], size):
            part = slice(first, first + size)
            offset = times.index_select(0, series[part]).sub_(seen.time[part, None])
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
        rows = torch.arange(offset.shape[0], device=batch.device)
        bags = (starts - part.start).clamp_(0, offset.shape[0])
        for factor, totals in zip(factors, sums.unbind(1), strict=True):
            powers = terms["excess"] * (-factor * LOG2_E * rates[part])
            weights = powers.clamp_(min=LOWEST_POWER).exp2_()
            weighted = weights, *(weights * terms[name] for name in slopes)
            for table, (mass, total) in zip(weighted, totals, strict=True):
                for target, values in (mass, None), (total, seen.value[part]):
                    target += nn.functional.embedding_bag(
                        rows, table, bags, mode="sum", per_sample_weights=values
                    )
    return sums, nearest
