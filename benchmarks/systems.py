"""Simulated systems whose structure is known. The first two give (series, channels, steps) and
the true links, as (sources, targets)."""

import numpy as np
from scipy.signal import lfilter

from itsframe import SeriesSet


def lorenz96(seed, channels=20, steps=1000, forcing=10.0):
    """Sampled every 0.05 time units, with noise of spread 0.1."""
    generator = np.random.default_rng(seed)

    def slope(x):
        return (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + forcing

    state, path = generator.normal(size=channels), []
    for _ in range((steps + 200) * 10):
        state = state + 0.005 * slope(state + 0.0025 * slope(state))
        path.append(state)
    values = np.array(path)[2000::10].T
    links = sum(np.roll(np.eye(channels), shift, axis=0) for shift in (-2, -1, 1))
    return (values + 0.1 * generator.normal(size=values.shape))[None], links > 0


def groups(seed, channels=24, steps=1000, count=4):
    """Each channel is a bent, noisy copy of one of a few independent factors."""
    generator = np.random.default_rng(seed)
    group, factors = np.arange(channels) % count, generator.normal(size=(count, steps))
    gain, offset = generator.normal(size=(2, channels, 1))
    values = np.tanh((gain + np.sign(gain)) * factors[group] + offset / 2)
    return (values + 0.4 * generator.normal(size=values.shape))[None], group[:, None] == group


def drift(generator, shape, memory):
    """Standard normal paths along the last axis, which forget over so many steps."""
    kept, noise = np.exp(-1 / memory), generator.normal(size=shape)
    noise[..., 1:] *= np.sqrt(1 - kept**2)
    return lfilter([1], [1, -kept], noise)


def thinned(generator, values, shares, names):
    """Labelled series that keep a share of each channel's steps, and the first and the last."""
    seen, clock = generator.random(values.shape) < shares[:, None], np.arange(values.shape[2])
    seen[:, :, [0, -1]] = True
    series = [
        {name: (clock[kept], row[kept]) for name, row, kept in zip(names, *one, strict=True)}
        for one in zip(values, seen, strict=True)
    ]
    return SeriesSet.from_channels(series, labels=np.arange(len(series)) % 2)


def clusters(seed, series=200, sizes=(6, 4, 3, 1, 1), steps=200):
    """Series and each channel's cluster. Every other channel is seen a tenth as often."""
    generator, group = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    shared = drift(generator, (series, len(sizes), steps), 20)[:, group]
    values = shared * generator.choice([-1, 1], (len(group), 1))
    values += 0.4 * drift(generator, shared.shape, 50) + 0.2 * generator.normal(size=shared.shape)
    shares = np.where(np.arange(len(group)) % 2, 0.03, 0.3)
    return thinned(generator, values, shares, [f"{n:02}" for n in range(len(group))]), group


def undercounts(seed, rate, series=200, steps=61):
    """Series of counts and rents, some times as fractions of the span, and the true rates then."""
    generator = np.random.default_rng(seed)
    rent = drift(generator, (series, steps), 30)
    rates = rate * np.exp(0.5 * drift(generator, rent.shape, 20) + 0.3 * rent)
    counts = generator.binomial(generator.poisson(rates), generator.beta(21, 9, rates.shape))
    found = thinned(generator, np.stack([counts, rent], 1), np.array([0.3, 1]), ["count", "rent"])
    return found, np.linspace(0, 1, 11), rates[:, :: steps // 10]


def pulses(seed, series, steps, every=60):
    """Noise with rare pulses, whose sign is the class. Between them it must be remembered."""
    generator, labels = np.random.default_rng(seed), np.arange(series) % 2
    struck = generator.random((series, steps)) < 1 / every
    values = generator.normal(size=struck.shape) + 3 * struck * (2 * labels[:, None] - 1)
    channels = [{"x": (np.arange(steps), row)} for row in values]
    return SeriesSet.from_channels(channels, labels=labels)


def regimes(seed, steps, means=(-2.0, 0.0, 2.0), stay=50):
    """Times, values and states of a chain that jumps about every `stay` observations."""
    generator = np.random.default_rng(seed)
    time = generator.exponential(size=steps).cumsum()
    jumps = generator.exponential(stay, 2 * steps // stay + 10).cumsum()
    visited = generator.integers(1, len(means), len(jumps) + 1).cumsum() % len(means)
    state = visited[jumps.searchsorted(time)]
    return time, np.take(means, state) + generator.normal(size=steps), state
