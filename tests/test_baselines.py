"""Every sweep model against `literal`, and the classical models against their libraries."""

import itertools
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

import itsframe
import literal
from helpers import (
    CPU,
    SWEEPS,
    assert_same_with_gradients,
    fitted,
    labelled,
    observed,
    random_channels,
    random_series,
    untrained,
    whole_batch,
)
from itsframe import Batch, Schedule, UsageError
from itsframe.config import resolve
from itsframe.harness.fitting import fit
from itsframe_plugins.imputers.kernel_sums import BLOCK, _nearby
from itsframe_plugins.layers import tanh_
from itsframe_plugins.models.boosted import STATISTICS
from itsframe_plugins.pools import Pools
from itsframe_plugins.products import affine_map

OTHER_PARTS = [
    {"model": "gru_mean", "imputer": "locf", "transition": {"plugin": "lstm", "since": True}},
    {"model": "ncde", "imputer": "spline", "transition": {"solver": "rk4", "substeps": 2}},
    {"model": "ode_rnn", "transition": {"solver": "euler", "substeps": 3}},
    {"model": "mtan", "imputer": {"heads": 2}, "table_megabytes": 0},
]


def ragged_series():
    shared = {name: ([0, 1, 4], [1, -1, 2]) for name in ("dense", "sparse")}
    return labelled([*random_channels(4, most=12), shared, {"rare": ([3], [1])}, {}])


@pytest.mark.parametrize("times", ["grid", "observations"])
@pytest.mark.parametrize("settings", [*({"model": n} for n in SWEEPS), *OTHER_PARTS], ids=str)
def test_a_model_equals_its_equations(settings, times):
    model = {"plugin": settings["model"], "times": times}
    classifier, store = untrained(ragged_series(), **settings | {"model": model})
    weights = list(classifier.model.parameters())
    for weight in weights:
        weight.data += 0.03 * torch.randn_like(weight)  # so that no identity or zero hides a slip
    batch = Batch(store, torch.arange(len(store)))
    expected = torch.stack([literal.sweep(classifier, batch, row) for row in range(len(batch))])
    assert_same_with_gradients(classifier.model(batch), expected, weights)


@pytest.mark.parametrize("times", [1000, 5])
def test_attention_by_observation_equals_attention_by_cell(times):
    imputer = {"heads": 2, "times": times}
    classifier, store = untrained(ragged_series(), model="mtan", imputer=imputer)
    model, batch = classifier.model, Batch(store, torch.arange(len(store)))
    expected = model(batch)
    model.imputer.is_sparse = True
    assert_same_with_gradients(model(batch), expected, list(model.parameters()))


@pytest.mark.parametrize("times", ["grid", "observations"])
@pytest.mark.parametrize("series_at_once", [1, 2])
def test_attention_in_pieces_equals_attention_in_one(monkeypatch, times, series_at_once):
    model = {"plugin": "mtan", "times": times, "grid": 4}
    classifier, store = untrained(random_series(5), model=model, imputer={"heads": 2, "times": 6})
    model, batch = classifier.model, Batch(store, torch.arange(5))
    expected = model(batch)
    cells = series_at_once * 4 * 2 * 6
    monkeypatch.setattr("itsframe_plugins.imputers.time_attention.CPU_CELLS", cells)
    assert_same_with_gradients(model(batch), expected, list(model.parameters()))


def test_a_channel_far_from_every_query_gives_attention_no_slope():
    series = labelled([{"dense": (np.arange(50), np.arange(50)), "early": ([0, 1], [1, -1])}] * 2)
    classifier, store = untrained(series, model="mtan")
    imputer, batch = classifier.model.imputer, Batch(store, torch.arange(2))
    imputer.query.data *= 50
    imputer.output.weight.data[:, 0] = 0  # so that only the early channel is heard
    imputer(batch, torch.ones(2, 1)).sum().backward()
    assert imputer.query.grad.abs().max() < 1e-6


def test_kernel_sums_in_pieces_have_the_gradients_of_the_formula(monkeypatch):
    monkeypatch.setattr("itsframe_plugins.imputers.kernel_sums.CPU_CELLS", 1)
    classifier, store = untrained(random_series(3), model="ipn")
    imputer, batch = classifier.model.imputer, Batch(store, torch.arange(3))
    times, seen = torch.rand(3, 7).sort().values.requires_grad_(), Schedule(99, True)(batch)
    expected = literal.ipn(imputer, times, seen.time, seen.sampling.mean, seen.sampling.mask)
    assert_same_with_gradients(imputer(batch, times), expected, [times, *imputer.parameters()])


@pytest.mark.parametrize("kernel", [-6.0, 0.0, 5.0])
@pytest.mark.parametrize("order", [torch.sort, lambda times: [times]], ids=["sorted", "shuffled"])
def test_kernel_sums_that_skip_far_observations_equal_the_formula(kernel, order):
    series = labelled([*random_channels(3, most=150), {"dense": ([0, 1, 900, 901], range(4))}, {}])
    classifier, store = untrained(series, model="ipn")
    imputer, batch = classifier.model.imputer, Batch(store, torch.arange(5))
    imputer.kernel.data += kernel
    times = order(torch.rand(5, 130) * 1.2 - 0.1)[0].requires_grad_()
    seen = Schedule(999, True)(batch)
    expected = literal.ipn(imputer, times, seen.time, seen.sampling.mean, seen.sampling.mask)
    assert_same_with_gradients(imputer(batch, times), expected, [times, *imputer.parameters()])


def test_a_block_of_queries_reads_few_of_a_long_series_observations():
    batch = whole_batch(labelled([{"x": (range(1001), range(1001)), "rare": ([500], [1])}] * 2))
    blocks = _nearby(batch, torch.linspace(0, 1, 1001).expand(2, -1), torch.full((2,), 0.0055))
    assert blocks.counts.max() <= BLOCK + 2 * 7


@pytest.mark.parametrize("layout", [torch.clone, lambda w: w.T.contiguous().T, lambda w: w[:, 3:]])
def test_a_large_affine_map_and_its_tanh_equal_torchs(layout, monkeypatch):
    monkeypatch.setattr(
        "itsframe_plugins.products.HAS_ONEDNN", torch.backends.mkldnn.is_available()
    )
    rows, weight = torch.randn(300, 130, requires_grad=True), torch.randn(130, 140) / 10
    weight = layout(weight).requires_grad_()
    bias = torch.randn(weight.shape[1], requires_grad=True)
    ours, theirs = tanh_(affine_map(rows, weight, bias)), torch.addmm(bias, rows, weight).tanh()
    assert_same_with_gradients(ours, theirs, [rows, weight, bias])


def test_time_since_last_seen_follows_gru_ds_recursion():
    batch = whole_batch(random_series(3))
    timeline = Schedule(100, at_observations=True)(batch)
    times, mask = timeline.time * batch.span[:, None], timeline.sampling.mask
    delta = torch.zeros(3, batch.channels)
    for t in range(1, times.shape[1]):
        delta = (times[:, t] - times[:, t - 1])[:, None] + (1 - mask[:, t - 1]) * delta
        active = timeline.active[:, t]
        torch.testing.assert_close(timeline.sampling.since[active, t], delta[active])


def test_a_series_with_too_many_times_merges_them_and_loses_none():
    batch = whole_batch(labelled([{"x": (range(101), range(101))}, {"x": ([0, 1], [7, 8])}]))
    timeline = Schedule(5, at_observations=True)(batch)
    assert timeline.time.tolist() == [[0, 0.25, 0.5, 0.75, 1], [0, 1, 1, 1, 1]]
    assert timeline.sampling.counts[..., 0].tolist() == [[1, 25, 25, 25, 25], [1, 1, 0, 0, 0]]


def test_ipn_reconstructs_held_out_observations_from_the_rest():
    classifier, store = untrained(labelled([*random_channels(6, most=60), {}]), model="ipn")
    imputer, batch = classifier.model.imputer, Batch(store, torch.arange(7))
    held_out, picks, counted = imputer.hold_out(batch)
    segment, seen = batch.flat()
    assert held_out.float().mean() == pytest.approx(0.2, abs=0.07)
    assert counted.flatten().tolist() == [True] * 6 + [False]

    expected = []
    for row, pick in enumerate(picks[:6] - 1):
        assert (held_out[pick] & (segment[pick] // 3 == row)).all()
        kept = (segment // 3 == row) & ~held_out
        m = torch.nn.functional.one_hot(segment[kept] % 3, 3)
        dense = seen.time[None, kept], (m * seen.value[kept, None])[None], m[None]
        mixed = literal.ipn(imputer, seen.time[None, pick], *dense, transients=False)[0]
        expected.append(mixed[range(len(pick)), segment[pick] % 3] - seen.value[pick])
    errors = imputer.errors(batch, held_out, picks)[:6]
    assert_same_with_gradients(errors, torch.stack(expected), list(imputer.parameters()))


def test_attention_survives_scores_that_would_underflow():
    classifier, store = untrained(random_series(4), model="mtan")
    classifier.model.imputer.query.data *= 100
    logits = classifier.model(Batch(store, torch.arange(4)))
    gradients = torch.autograd.grad(logits.sum(), list(classifier.model.parameters()))
    assert all(tensor.isfinite().all() for tensor in [logits, *gradients])


@pytest.mark.parametrize("imputer", ["mean", "locf", "spline"])
def test_cat_sees_an_imputer_alike_with_and_without_tables(imputer):
    series = random_series(6)
    stored, direct = (untrained(series, imputer=imputer, table_megabytes=m)[0] for m in (64, 0))
    np.testing.assert_allclose(
        stored.predict_proba(series), direct.predict_proba(series), atol=1e-6
    )


def test_statistics_equal_numpys():
    batch = whole_batch(random_series(6))
    found = Pools(batch, 0.25, 0.75).stack(*STATISTICS)
    for row, (column, name) in itertools.product(range(6), enumerate(batch.store.profile.channels)):
        times, values = observed(batch, row, name)
        t, x = (a[(times >= 0.25) & (times <= 0.75)] for a in (times, values))
        expected = [len(x), *[np.nan] * 7]
        if len(x):
            slope = np.polyfit(t, x, 1)[0] if len(x) > 1 else np.nan
            expected[1:] = x.mean(), x.std(), x.min(), x.max(), x[0], x[-1], slope
        np.testing.assert_allclose(found[row, column], expected, atol=1e-4, rtol=1e-3)


def test_minirockets_ridge_on_many_series_is_near_the_exact_one(monkeypatch):
    from itsframe_plugins.models import minirocket

    features = np.random.default_rng(0).normal(size=(400, 20))
    labels = features[:, :3].argmax(axis=1)
    exact = minirocket._ridge(features, labels)
    monkeypatch.setattr(minirocket, "MOST_EXACT_SERIES", 100)
    monkeypatch.setattr(minirocket, "SERIES_FOR_PENALTY", 100)
    np.testing.assert_allclose(minirocket._ridge(features, labels).coef_, exact.coef_, atol=0.05)


def test_minirocket_keeps_the_kernels_that_aeon_fitted(monkeypatch):
    from itsframe_plugins.models import minirocket

    monkeypatch.setattr(minirocket, "draw_seed", lambda: 7)
    classifier, store = untrained(random_series(12), model={"plugin": "minirocket", "grid": 40})
    batch = Batch(store, torch.arange(12))
    grid = np.array(
        [
            literal.linear(None, literal.Series(batch, row, np.linspace(0, 1, 40)), None).T
            for row in range(12)
        ]
    )
    ours = batch.interpolate(torch.linspace(0, 1, 40).expand(12, -1)).mT.numpy().copy()
    np.testing.assert_allclose(ours, grid, atol=1e-3)
    expected = minirocket.MiniRocket(random_state=7).fit_transform(ours)
    assert np.array_equal(classifier.model.rocket.transform(ours), expected)


def separable(seed, classes):
    labels = np.arange(90) % classes
    noisy = [one["dense"] for one in random_channels(90, seed)]
    channels = [{"x": (t, (1 + 2 * c) * v)} for c, (t, v) in zip(labels, noisy, strict=True)]
    return itsframe.SeriesSet.from_channels(channels, labels=labels)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("model", ["boosted", "minirocket"])
def test_a_classical_model_learns_and_is_seeded(model, classes):
    test = separable(1, classes)
    first, again = (fitted(separable(0, classes), model=model) for _ in range(2))
    assert (first.predict(test) == test.labels).mean() > 0.75
    assert np.array_equal(first.predict_proba(test), again.predict_proba(test))


@pytest.mark.parametrize("model", ["boosted", "minirocket"])
def test_validation_sets_how_sure_a_classical_model_is(model):
    def confidence(labels):
        validation = replace(separable(1, 2), labels=np.array(labels * 45))
        classifier = fit(resolve({"model": model}), CPU, train, validation).classifier
        return classifier.predict_proba(train).max(axis=1).mean()

    train = separable(0, 2)
    agreeing, contrary, unknown = map(confidence, (["0", "1"], ["1", "0"], ["x", "y"]))
    assert contrary < 0.6 < 0.85 < agreeing
    assert unknown == pytest.approx(
        fitted(train, model=model).predict_proba(train).max(axis=1).mean(), abs=0.03
    )


def test_ode_rnn_steps_at_observations_unless_told_otherwise():
    assert resolve({"model": "ode_rnn"}).choices["model"].options.times == "observations"
    assert (
        resolve(resolve({"model": "ode_rnn"}).to_dict(), {"model": "gru_d"})
        .choices["model"]
        .options.times
        == "grid"
    )


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "itsframe_plugins.models.boosted", raising=False)
    monkeypatch.delattr("itsframe_plugins.models.boosted", raising=False)
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    with pytest.raises(UsageError, match=r'pip install "\.\[classical\]"'):
        itsframe.run(model="boosted")
