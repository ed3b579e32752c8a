"""The strongest period of a channel, and the shape of its cycle."""

import math
from functools import partial
from typing import final

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import pad

from itsframe import Batch, Profile
from itsframe_plugins.chunks import in_chunks

MOST_CHANNELS = 3
FEWEST_OBSERVATIONS, MOST_OBSERVATIONS = 64, 4096
MOST_CYCLES = 128  # for each observation: irregular times resolve far more than regular ones
MOST_BINS = 2**19
OVERSAMPLING = 3
PEAKS, PEAK_BINS = 4, 16
HARMONICS, DOUBLED_HARMONICS = 4, 12
SUBHARMONIC_HANDICAP = 1.3
CURVE_POINTS = 64


@final
class Rhythm(nn.Module):
    """Of the busiest channels, if they have enough observations to show one."""

    bins: Tensor
    highest: Tensor
    """The first frequency that the sampling cannot tell from a lower one."""

    def __init__(self, profile: Profile) -> None:
        super().__init__()
        self.channels = profile.busiest(MOST_CHANNELS, FEWEST_OBSERVATIONS)
        for name in "bins", "highest":
            self.register_buffer(name, torch.zeros(len(self.channels), dtype=torch.int64))

    def fit(self, sample: Batch, budget: int) -> None:
        """Choose each periodogram's size: fine enough for the closest observations, if the
        `budget` of bins for a series allows."""
        segment, seen = sample.flat()
        for n, channel in enumerate(self.channels):
            gaps = seen.time[segment % sample.channels == channel].diff()
            gaps = pad(gaps[gaps > 0], (0, 1), value=1)
            close = float(gaps.sort().values[len(gaps) // 20])
            count = sample.store.profile.mean_counts[channel]
            bins = 2 * OVERSAMPLING * min(0.5 / close, MOST_CYCLES * count)
            bins = max(min(bins, MOST_BINS, budget / len(self.channels)), 16 * PEAK_BINS)
            self.bins[n] = 2 ** math.ceil(math.log2(bins))
            self.highest[n] = min(round(OVERSAMPLING * 0.5 / close) + 1, MOST_BINS)

    def forward(self, batch: Batch) -> Float[Tensor, "batch features"]:
        found = [batch.span.new_empty(len(batch), 0)]
        sizes = zip(self.channels, self.bins.tolist(), self.highest.tolist(), strict=True)
        for channel, bins, highest in sizes:
            cells = 16 * batch.of_channel(channel).count()[:, 0].clamp(max=MOST_OBSERVATIONS) + bins
            describe = partial(_describe, channel=channel, bins=bins, highest=highest)
            found.append(in_chunks(batch, describe, cells // 4))
        return torch.cat(found, dim=1)


@final
class Curve:
    """One channel of some series, as (batch, observations)."""

    def __init__(self, batch: Batch, channel: int) -> None:
        batch = batch.of_channel(channel)
        seen = batch.padded(length=min(max(int(batch.count().max()), 2), MOST_OBSERVATIONS))
        self.time, self.value, self.mask = seen.time[:, 0], seen.value[:, 0], seen.mask[:, 0]
        self.count = self.mask.sum(1).clamp(min=1)

    def mean(self, values: Tensor) -> Tensor:
        return (values * self.mask).sum(-1) / self.count

    def spread(self, values: Tensor) -> Tensor:
        return self.mean(values.square()).sqrt().clamp(min=1e-5)

    def centred(self, values: Tensor) -> Tensor:
        return (values - self.mean(values)[:, None]) * self.mask

    def roughness(self, values: Tensor) -> Tensor:
        return self.mean(pad(values.diff().abs(), (1, 0)))

    def periodogram(
        self, values: Tensor, bins: int, highest: int
    ) -> Float[Tensor, "batch frequencies"]:
        """Frequency k has k / OVERSAMPLING cycles in the span. Noise has a mean power of 1."""
        clipped = (values / self.spread(values)[:, None]).clamp(-4, 4) * self.mask
        place = (self.time * (bins / OVERSAMPLING)).round().long()
        laid = values.new_zeros(len(values), bins).scatter_add_(1, place, clipped)
        wave = torch.fft.rfft(laid)[:, :-1]
        power = wave.real.square().addcmul_(wave.imag, wave.imag).div_(self.count[:, None])
        power[:, :OVERSAMPLING] = power[:, highest:] = 0
        return power

    def fold(self, cycles: Tensor) -> Tensor:
        return (cycles[..., None] * self.time).frac()

    def harmonics(self, values: Tensor, cycles: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """A Fourier series for each of (tries, batch) `cycles`: its terms, and what it leaves."""
        orders = torch.arange(1.0, count + 1, device=values.device)
        angle = 2 * math.pi * self.fold(cycles)[..., None, :] * orders[:, None]
        basis = torch.cat([angle.cos(), angle.sin(), torch.ones_like(angle[..., :1, :])], dim=-2)
        basis *= self.mask[:, None]
        penalty = pad(orders.square().repeat(2), (0, 1)) * 0.05 + 1e-3
        terms = torch.linalg.solve(basis @ basis.mT + penalty.diag(), basis @ values[..., None])
        left = values - (terms.mT @ basis)[..., 0, :]
        return torch.complex(terms[..., :count, 0], -terms[..., count:-1, 0]), left

    def strongest(self, values: Tensor, power: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Of the highest peaks and two subharmonics, the best fit: cycles, terms and the rest."""
        peaks = _peaks(power)
        tries = torch.cat([peaks, peaks[:1] / 2, peaks[:1] / 3])
        terms, left = self.harmonics(values, tries, HARMONICS)
        error = self.mean(left.square())
        error[PEAKS:] *= SUBHARMONIC_HANDICAP
        best = error.argmin(0), torch.arange(len(values), device=values.device)
        return tries[best], terms[best], left[best]


def _describe(batch: Batch, channel: int, bins: int, highest: int) -> Tensor:
    curve = Curve(batch, channel)
    values, delay = curve.centred(curve.value), curve.centred(curve.time)
    size = curve.spread(values)
    values = values / size[:, None]
    slope = curve.mean(values * delay) / curve.spread(delay).square()
    values = values - slope[:, None] * delay

    def beat(values: Tensor, power: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        cycles, terms, left = curve.strongest(values, power)
        peak, main, noise = power.amax(1), terms[:, 0].abs(), curve.spread(left)
        strengths = [peak, peak / curve.count, noise / curve.spread(values), noise * size]
        sizes = [main, main * size, terms[:, 1].abs() / main]
        return cycles, terms, [(cycles / batch.span).log(), *strengths, *sizes]

    power = curve.periodogram(values, bins, highest)
    cycles, terms, first = beat(values, power)
    octaves = power.tensor_split([2**n for n in range(2, bins.bit_length() - 2)], dim=1)[1:]
    # Twice the period tells apart two unequal dips, as of a star and its companion.
    doubled, left = curve.harmonics(values, cycles / 2, DOUBLED_HARMONICS)
    second_cycles, _, second = beat(left, curve.periodogram(left, bins, highest))
    noise = left / curve.spread(left)[:, None]
    folded = values.gather(1, curve.fold(cycles / 2).where(curve.mask, 2).argsort(stable=True))
    columns = [
        *(slope.abs(), *first, *second, (second_cycles / cycles).log()),
        *(octave.amax(1) / curve.count for octave in octaves),
        *_overtones(terms, size),
        *_outline(doubled, size),
        *(curve.mean(part) for part in (noise**3, noise**4, noise.abs())),
        curve.mean(noise * pad(noise[:, :-1], (1, 0))),
        *(curve.roughness(folded), curve.roughness(folded) / curve.roughness(values)),
        curve.spread(left) * size / first[4],
    ]
    enough = (curve.count > 2 * DOUBLED_HARMONICS + 1) & (size > 1e-4)
    return torch.stack(columns, dim=1).where(enough[:, None], torch.nan)


def _peaks(power: Tensor) -> Float[Tensor, "peaks batch"]:
    """In cycles, each at the top of the parabola through its neighbours."""
    blocks = power.unflatten(1, (-1, PEAK_BINS))
    block = blocks.amax(2).topk(PEAKS).indices
    inside = blocks.gather(1, block[..., None].expand(-1, -1, PEAK_BINS)).argmax(2)
    top, last = block * PEAK_BINS + inside, power.shape[1] - 1
    before, at, after = (power.gather(1, (top + side).clamp(0, last)) for side in (-1, 0, 1))
    shift = (before - after) / (2 * (before - 2 * at + after)).clamp(max=-1e-9)
    return (top + shift.clamp(-0.5, 0.5)).T / OVERSAMPLING


def _overtones(terms: Tensor, size: Tensor) -> list[Tensor]:
    """Each against the first harmonic, in size and in phase."""
    orders = torch.arange(2, HARMONICS + 1, device=terms.device)
    sizes, phases = terms[:, 1:].abs(), terms[:, 1:].angle() - orders * terms[:, :1].angle()
    ratio = sizes / terms[:, :1].abs()
    parts = ratio * phases.cos(), ratio * phases.sin(), ratio, sizes * size[:, None]
    return list(torch.cat(parts, dim=1).T)


def _outline(terms: Tensor, size: Tensor) -> list[Tensor]:
    """Of the fitted curve over two periods."""
    norm = partial(torch.linalg.vector_norm, dim=1)
    cycle = torch.fft.irfft(pad(terms, (1, 0)), CURVE_POINTS)
    height, cycle = cycle.amax(1) - cycle.amin(1), cycle / cycle.std(1, keepdim=True)
    rise = cycle - cycle.roll(1, 1)
    found = [
        *(norm(terms[:, ::2]) / norm(terms[:, 1::2]), norm(terms[:, 7:]) / norm(terms)),
        *((cycle**3).mean(1), (cycle**4).mean(1), height * size),
        *((rise**3).mean(1) / rise.std(1) ** 3, (rise > 0).float().mean(1)),
    ]
    opposite = torch.arange(-8, 9, device=terms.device) + CURVE_POINTS // 2
    for side in cycle, -cycle:
        extreme, place = side.max(1)
        echo = side.gather(1, (place[:, None] + opposite) % CURVE_POINTS).amax(1)
        found += [extreme, extreme - echo]
    return found
