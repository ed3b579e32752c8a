"""Each look-up against NumPy on one series and channel at a time."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import literal
from helpers import labelled, observed, random_channels, random_series, whole_batch
from itsframe import Batch, Profile, Recordings, SeriesSet, Timeline
from itsframe.nn.store import FEWEST_TO_MERGE

seeds = st.integers(0, 10**6)


def awkward_batch(seed):
    """Whole series, windows of them, a lone observation and an empty series."""
    whole = labelled([*random_channels(4, seed), {"rare": ([5.0], [2.0])}, {}])
    series = whole.take(np.array([0, 1, 2, 2, 3, 4, 5]))
    trim = np.array([0, 0, 0.3, 0.1, 0.45, 0, 0]) * (series.end - series.start)
    return whole_batch(replace(series, start=series.start + trim, end=series.end - trim))


def each_channel(batch):
    for row in range(len(batch)):
        for column, name in enumerate(batch.store.profile.channels):
            yield row, column, *observed(batch, row, name)


def random_times(batch, seed, count):
    return torch.tensor(np.random.default_rng(seed).uniform(-0.2, 1.2, (len(batch), count))).float()


@given(seeds)
def test_interpolation(seed):
    batch = awkward_batch(seed)
    queries = random_times(batch, seed, 12)
    found = batch.interpolate(queries)
    for row, column, times, values in each_channel(batch):
        expected = np.interp(queries[row], times, values) if len(times) else 0
        np.testing.assert_allclose(found[row, :, column], expected, atol=1e-3)


@given(seeds)
def test_windows(seed):
    batch = awkward_batch(seed)
    start, end = random_times(batch, seed, 2).unbind(1)
    count, padded = batch.count(start, end), batch.padded(start, end)
    segment, flat = batch.flat(start, end)
    for row, column, times, values in each_channel(batch):
        inside = (times >= start[row].item()) & (times <= end[row].item())
        assert count[row, column] == inside.sum()
        views = [
            (padded.time[row, column], padded.value[row, column], padded.mask[row, column]),
            (flat.time, flat.value, segment == row * count.shape[1] + column),
        ]
        for time, value, mine in views:
            np.testing.assert_allclose(time[mine], times[inside], atol=1e-6)
            np.testing.assert_allclose(value[mine], values[inside], atol=1e-6)
    assert not padded.value[~padded.mask].any()


@given(seeds)
def test_each_channel_may_have_its_own_window(seed):
    batch = awkward_batch(seed)
    start = random_times(batch, seed, batch.channels)
    expected = [batch.count(own, 0.9)[:, column] for column, own in enumerate(start.T)]
    assert batch.count(start, 0.9).equal(torch.stack(expected, dim=1))


@given(seeds)
def test_a_timeline_knows_how_each_channel_was_sampled(seed):
    batch = awkward_batch(seed)
    ends = random_times(batch, seed, 4).sort().values
    sampling = Timeline(batch, ends).sampling
    for row in range(len(batch)):
        series = literal.Series(batch, row, ends[row].double().tolist())
        found = sampling.counts, sampling.mask, sampling.mean, sampling.last, sampling.since
        expected = series.count, series.m, series.x, series.last, series.delta
        torch.testing.assert_close([part[row] for part in found[:4]], list(expected[:4]))
        if ends[row, 0] >= 0 and series.span:
            torch.testing.assert_close(found[4][row], expected[4])


def test_interpolation_is_differentiable_in_time():
    batch = whole_batch(labelled([{"x": ([0, 1, 4], [0, 1, -1])}] * 2))
    times = torch.tensor([[0.1], [0.6]], requires_grad=True)
    batch.interpolate(times).sum().backward()
    spread = batch.store.profile.channel_scaling.spread[0]
    np.testing.assert_allclose(times.grad[:, 0] * spread, [1 / 0.25, -2 / 0.75], rtol=1e-5)


def test_a_window_includes_observations_on_its_edges():
    batch = whole_batch(labelled([{"x": (1.7e9 + 0.7 * np.arange(11), np.arange(11))}] * 2))
    assert [batch.count(k / 10, k / 10).tolist() for k in range(11)] == [[[1], [1]]] * 11


def test_a_long_window_is_thinned_evenly():
    batch = whole_batch(labelled([{"x": (range(101), range(101))}, {"x": ([0, 1], [7, 8])}]))
    assert batch.padded(length=3).raw_value.tolist() == [[[0, 50, 100]], [[7, 8, 0]]]


def test_a_million_observations_stay_apart_and_inflate_nothing():
    times = 1.7e9 + np.random.default_rng(0).exponential(size=10**6).cumsum()
    store = whole_batch(labelled([{"x": (times, times)}] + [{"x": ([0], [0])}] * 999)).store
    assert (store.keys.diff() > 0).float().mean() > 0.99999
    assert len(store.keys) < 1.01e6


def test_channels_and_covariates_are_matched_by_name():
    profile = Profile.fit(random_series(8))
    sparse = [0, 1], [1.0, 2.0]
    series = labelled([{"sparse": sparse, "new": sparse}] * 2, static={"other": [1, 2]})
    batch = whole_batch(series, profile)
    assert profile.channels == ("dense", "rare", "sparse")
    assert batch.count().tolist() == [[0, 0, 2]] * 2
    assert batch.covariates[:, 0].tolist() == [0, 0]


def test_uncertainties_follow_their_observations():
    flat = Recordings.from_observations(
        2, ["x"], recording=[1, 0], channel=[0, 0], time=[0, 0], value=[5, 6], uncertainty=[1, 2]
    )
    picked = whole_batch(SeriesSet.whole(flat, labels=["a", "b"])).padded()
    assert picked.raw_value.flatten().tolist() == [6, 5]
    assert picked.uncertainty.flatten().tolist() == [2, 1]


@pytest.mark.parametrize(("budget", "stored"), [(300 * 3 * 8, True), (300 * 3 * 8 - 1, False)])
def test_a_table_is_the_same_within_and_past_the_budget(budget, stored):
    store = whole_batch(random_series(300), table_bytes=budget).store
    batch = Batch(store, torch.tensor([299, 3, 3]))
    assert (batch.stored_table(Batch.count) is not None) == stored
    assert torch.equal(batch.table(Batch.count), batch.count())


@pytest.mark.parametrize("in_order", [True, False])
def test_ranks_by_merging_equal_those_by_search(in_order):
    store = whole_batch(random_series(500)).store
    queries = torch.cat([store.keys[9:-9] + shift for shift in (-1, 0, 0, 1)])
    queries = (queries.sort().values if in_order else queries).view(2, -1)
    assert queries.numel() >= FEWEST_TO_MERGE
    assert torch.equal(store.rank(queries), torch.searchsorted(store.keys, queries, right=True))
