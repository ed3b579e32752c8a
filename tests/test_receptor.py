"""`sqexp_interp` against a plain loop over its formulas."""

import math

import numpy as np
import pytest
import torch

from helpers import labelled, observed, random_channels, random_series, untrained
from itsframe import Batch
from itsframe_plugins.receptors.density import GAIN


def receptor_on(series, table_megabytes=64, **options):
    classifier, store = untrained(series, receptor=options, table_megabytes=table_megabytes)
    return classifier.model.receptor, Batch(store, torch.arange(len(series)))


def look(receptor, batch, moments):
    """As (series, values or density, scale, query, channel)."""
    channels = len(receptor.profile.channels)
    seen = receptor.look(batch, torch.tensor(moments, dtype=torch.float32))
    return seen.unflatten(2, (-1, channels)).permute(0, 2, 1, 4, 3).detach().numpy()


def formulas(times, values, counts, moment, options):
    """One channel of one series, as (values or density, scale, query)."""
    width, points, alpha = options.width, options.points, options.alpha

    def queries(stretch, count):
        return [moment - stretch / 2 + stretch * (k + 0.5) / count for k in range(count)]

    def interpolate(query, reach):
        near = np.abs(times - moment) <= reach
        return np.interp(query, times[near], values[near]) if near.any() else 0.0

    def density(query):
        total = sum(math.exp(-alpha * (query - time) ** 2) for time in times)
        area = math.sqrt(math.pi / alpha)
        inside = (math.erf(alpha**0.5 * query) + math.erf(alpha**0.5 * (1 - query))) / 2
        variance = counts.mean() * area / math.sqrt(2) + counts.var() * area**2
        return GAIN * (total - counts.mean() * area * inside) / math.sqrt(variance)

    def fine(signal):
        return [signal(query) if 0 <= query <= 1 else 0.0 for query in queries(width, points)]

    def coarse(signal):
        samples = [signal(q) if 0 <= q <= 1 else 0.0 for q in queries(5 * width, 5 * points)]
        return np.reshape(samples, (points, 5)).mean(axis=1)

    near_values = [interpolate(query, width / 2) for query in queries(width, points)]
    both = [
        [near_values, coarse(lambda q: interpolate(q, np.inf))],
        [fine(density), coarse(density)],
    ]
    return np.array(both)[: 1 + options.density, : options.scales]


def expected(receptor, batch, moments):
    def channel(name):
        tracks = [observed(batch, row, name) for row in range(len(batch))]
        counts = np.array([len(times) for times, _ in tracks])
        pairs = zip(tracks, moments, strict=True)
        return [formulas(*track, counts, moment, receptor.options) for track, moment in pairs]

    return np.stack([channel(name) for name in receptor.profile.channels], axis=-1)


@pytest.mark.parametrize("table_megabytes", [64, 0])
@pytest.mark.parametrize(
    "options",
    [
        {"points": 10},
        {"points": 8, "width": 0.03, "alpha": 5000},
        {"points": 6, "width": 0.9, "learn_alpha": True},
        {"points": 7, "width": 0.27, "scales": 1, "density": False},
    ],
)
def test_windows_on_the_lattice_equal_the_formulas(options, table_megabytes):
    series = labelled([*random_channels(10), {"dense": ([3], [1])}, {}])
    receptor, batch = receptor_on(series, table_megabytes, **options)
    resolution = receptor.lattice.resolution
    moments = np.floor(np.r_[0, 1, np.linspace(0.1, 0.9, 8), 0.51, 0.5] * resolution) / resolution
    found, exact = look(receptor, batch, moments), expected(receptor, batch, moments)
    np.testing.assert_allclose(found[:, 0], exact[:, 0], atol=2e-4)
    np.testing.assert_allclose(
        found[:, 1:], exact[:, 1:], atol=0.01 * GAIN * max(1, np.abs(exact).max() / GAIN / 3)
    )


def test_between_positions_the_two_nearest_windows_are_blended():
    receptor, batch = receptor_on(random_series(6), points=10)
    left, right = (expected(receptor, batch, [moment] * 6) for moment in (0.40, 0.42))
    found = look(receptor, batch, [0.405] * 6)
    np.testing.assert_allclose(found, 0.75 * left + 0.25 * right, atol=0.01 * GAIN)


def test_at_any_moment_the_error_is_bounded_by_the_slope():
    generator = np.random.default_rng(0)
    times = np.c_[np.zeros(4), generator.random((4, 300)), np.ones(4)]
    series = labelled([{"x": (each, np.sin(6 * each))} for each in times])
    receptor, batch = receptor_on(series, points=20, density=False)
    moments = generator.uniform(0.1, 0.9, 4)
    error = np.abs(look(receptor, batch, moments) - expected(receptor, batch, moments))
    slope = 6 / receptor.profile.channel_scaling.spread[0]
    longest_gap = np.diff(np.sort(times)).max()
    assert 0 < error[:, 0, 0].max() < slope * (longest_gap + 1 / receptor.lattice.resolution)
    assert np.median(error) < 1e-3


@pytest.mark.parametrize("table_megabytes", [64, 0])
def test_a_narrow_window_on_a_long_series_sees_its_own_observations(table_megabytes):
    times = np.arange(50_001)
    series = labelled([{"x": (times, (times == 20_003) * spike)} for spike in (0.0, 1.0)])
    receptor, batch = receptor_on(series, table_megabytes, width=0.001, points=100, density=False)
    plain, spiked = look(receptor, batch, [0.4, 0.4])[:, 0, 0, :, 0]
    assert np.flatnonzero(spiked - plain > 0.5).tolist() == [54, 55, 56, 57]


@pytest.mark.parametrize("table_megabytes", [64, 0])
def test_a_glimpse_searches_for_no_more_on_a_longer_series(table_megabytes, monkeypatch):
    def searches(length):
        series = labelled([{"x": (np.arange(length), np.ones(length))}] * 2)
        receptor, batch = receptor_on(series, table_megabytes, points=10, density=False)
        sizes, search = [], torch.searchsorted
        with monkeypatch.context() as patch:
            patch.setattr(
                torch,
                "searchsorted",
                lambda a, b, **k: sizes.append(b.numel()) or search(a, b, **k),
            )
            receptor(batch, torch.rand(2))
        return sum(sizes)

    assert searches(500) == searches(50_000)
    assert (searches(500) == 0) == (table_megabytes > 0)


def test_the_gradient_of_alpha_matches_the_formula():
    receptor, batch = receptor_on(random_series(2), learn_alpha=True)
    density = receptor.density
    total = density.raw(batch, torch.full((2, 1), 0.3))[0, 0, 0]
    squares = (0.3 - observed(batch, 0, "dense")[0]) ** 2
    assert total.item() == pytest.approx(np.exp(-100 * squares).sum(), rel=1e-3)
    by_drift, alpha_by_drift = (
        torch.autograd.grad(y, density.drift)[0].item() for y in (total, density.alpha)
    )
    exact = -(squares * np.exp(-100 * squares)).sum()
    assert by_drift / alpha_by_drift == pytest.approx(exact, rel=1e-2)


def test_a_glimpse_is_differentiable_in_its_moment():
    receptor, batch = receptor_on(random_series(4), points=10)
    moment = torch.full((4,), 0.41, requires_grad=True)
    receptor.look(batch, moment).sum().backward()
    ahead, behind = (look(receptor, batch, [m] * 4).reshape(4, -1).sum(1) for m in (0.415, 0.405))
    np.testing.assert_allclose(moment.grad, (ahead - behind) / 0.01, rtol=1e-2, atol=1e-2)


@pytest.mark.parametrize(("length", "points"), [(5, 8), (94, 38), (500, 100), (5000, 100)])
def test_the_default_points_follow_the_training_data(length, points):
    receptor, _ = receptor_on(labelled([{"x": (range(length), range(length))}] * 2))
    assert receptor.lattice.points == points
