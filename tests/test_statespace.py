"""The filters behind ssm and the smoothing imputers, against brute force."""

import itertools

import numpy as np
import pytest
import torch
from scipy import linalg, stats

import itsframe
from helpers import fitted, labelled, random_series, untrained, whole_batch
from itsframe import Batch, UsageError
from itsframe_plugins.imputers.clustered import assign
from itsframe_plugins.statespace.events import Events
from itsframe_plugins.statespace.families import LEAST_VARIANCE, Linear, Markov
from itsframe_plugins.statespace.langevin import buffered
from itsframe_plugins.statespace.prefix import prefixes
from itsframe_plugins.statespace.smoother import LEAST_NOISE, Readings, Smoother

SHORT = {"a": ([0, 1, 3.5, 4], [0.3, -1, 2, 0.5]), "b": ([1, 2, 4], [1, 0, -2])}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def stream(channels):
    events = Events.of(whole_batch(labelled(channels)))
    return Events(*((p.double() if p.is_floating_point() else p)[:, None, None] for p in events))


def drawn(family):
    return {k: (v + 0.5 * torch.randn(v.shape)).double() for k, v in family.initial(1).items()}


def drifting(generator, shape, kept=0.9):
    steps = generator.normal(size=shape) * np.sqrt(1 - kept**2)
    steps[..., 0] = generator.normal(size=shape[:-1])
    return steps @ np.triu(linalg.toeplitz(kept ** np.arange(shape[-1])))


@pytest.mark.parametrize("length", [1, 2, 7, 16, 33])
def test_prefixes_keep_the_order_of_a_product(length):
    matrices = torch.randn(length, 2, 2).double()
    (found,) = prefixes(lambda first, second: [first[0] @ second[0]], [matrices])
    torch.testing.assert_close(
        found, torch.stack(list(itertools.accumulate(matrices, torch.matmul)))
    )


@pytest.mark.parametrize("memory", [False, True])
def test_a_chains_likelihood_and_states_equal_a_sum_over_all_paths(memory):
    family, events = Markov(3, 2, memory=memory), stream([SHORT, SHORT])
    weights = drawn(family)
    weights["log_rates"] = weights["log_rates"] + 3
    w = {name: weight[0].numpy() for name, weight in weights.items()}
    _, _, elapsed, value, mask, last, since, _ = (part[:5, 0, 0].numpy() for part in events)
    generator = family.generator(weights)[0].numpy()
    chances = {}
    for path in itertools.product(range(3), repeat=5):
        chance, s = linalg.expm(generator * 1e3)[0, path[0]], list(path)
        for step in range(1, 5):
            chance *= linalg.expm(generator * elapsed[step])[path[step - 1], path[step]]
        kept = (
            np.exp(-np.exp(w["log_damping"][s] - 1) * since) * np.cos(w["turn"][s] * since)
            if memory
            else 0
        )
        spread = np.sqrt(np.exp(w["log_variance"][s] - 1) * (1 - kept**2) + LEAST_VARIANCE)
        densities = stats.norm.pdf(value, w["mean"][s] + kept * (last - w["mean"][s]), spread)
        chances[path] = chance * densities[mask > 0].prod()
    total, factors = sum(chances.values()), family.factors(weights, events)
    np.testing.assert_allclose(family.log_likelihoods(factors).view(2, 5).sum(1), np.log(total))
    third = [sum(c for path, c in chances.items() if path[2] == s) / total for s in range(3)]
    np.testing.assert_allclose(family.posterior(factors)[2, 0, 0], third, atol=1e-7)


@pytest.mark.parametrize(
    "family", [Markov(3, 12, memory=True), Linear(2, 12)], ids=["hmm", "linear"]
)
def test_slots_for_only_what_was_observed_give_the_same_likelihood(family, monkeypatch):
    channels = [{f"{n:02}": ([n // 2, 7 + n], [n - row, 1]) for n in range(12)} for row in (0, 3)]
    channels[0]["00"] = [0, 7, 7 + 1e-9], [0, 3, -3]  # two at one float32 time
    weights, sparse = drawn(family), stream(channels)
    monkeypatch.setattr("itsframe_plugins.statespace.events.SPARSE", 100)
    dense = stream(channels)
    assert (sparse.value.shape[-1], dense.value.shape[-1]) == (2, 12)
    found = (family.log_likelihoods(family.factors(weights, each)) for each in (sparse, dense))
    torch.testing.assert_close(*found)


def test_the_linear_likelihood_is_that_of_one_joint_gaussian():
    family, events = Linear(4, 2), stream([SHORT, SHORT])
    weights = drawn(family)
    w = {name: weight[0].numpy() for name, weight in weights.items()}
    time = np.r_[0, events.elapsed[1:5, 0, 0].cumsum(0)]
    damping, turn = np.diag(-np.exp(w["log_damping"] - 2)), np.diag(w["turn"] / 2)
    drift = np.block([[damping, -turn], [turn, damping]])

    def between(s, t):
        return linalg.expm(drift * (s - t)) if s >= t else between(t, s).T

    joint = np.block(
        [[w["loadings"] @ between(s, t) @ w["loadings"].T for t in time] for s in time]
    )
    joint += np.diag(np.tile(np.exp(w["log_variance"] - 1) + LEAST_VARIANCE, 5))
    seen = events.mask[:5].flatten().numpy() > 0
    normal = stats.multivariate_normal(np.tile(w["mean"], 5)[seen], joint[seen][:, seen])
    found = family.log_likelihoods(family.factors(weights, events)).view(2, 5).sum(1)
    np.testing.assert_allclose(found, normal.logpdf(events.value[:5].flatten()[seen]))


@pytest.mark.parametrize(
    "family", [Markov(3, 1, memory=False), Linear(2, 1)], ids=["hmm", "linear"]
)
def test_a_buffer_shrinks_the_gradients_error_geometrically(family):
    values = drifting(np.random.default_rng(0), (2, 400))
    events = Events(*(p[:, 0, 0] for p in stream([{"x": (np.arange(400), v)} for v in values])))
    weights = {name: weight.requires_grad_() for name, weight in drawn(family).items()}

    def gradient(first, last, buffer):
        window = events.at(torch.arange(first - buffer, last + buffer)[:, None, None])
        slopes = torch.autograd.grad(buffered(family, weights, window, buffer), [*weights.values()])
        return torch.cat([part.flatten() for part in slopes])

    exact = gradient(192, 208, 192)
    errors = [(gradient(192, 208, buffer) - exact).norm() for buffer in (2, 32, 62)]
    assert errors[2] < errors[1] / 3 < errors[0] / 9


@pytest.mark.parametrize("kind", ["hmm", "arhmm", "linear"])
def test_ssm_tells_classes_apart_by_their_dynamics_alone(kind):
    def series(seed):
        generator = np.random.default_rng(seed)
        paths = [drifting(generator, (300,), (0.95, 0.4)[n % 2]) for n in range(16)]
        times = [np.sort(generator.choice(np.arange(1, 299), 98, False)) for _ in paths]
        return labelled(
            [
                {"x": (t := np.r_[0, inner, 299], x[t])}
                for inner, x in zip(times, paths, strict=True)
            ]
        )

    classifier = fitted(
        series(0), model={"plugin": "ssm", "kind": kind, "steps": 50, "subsequences": 4}
    )
    assert (classifier.predict(series(1)) == series(1).labels).mean() > 0.9


def test_explain_shows_the_segmentation(tmp_path):
    generator = np.random.default_rng(0)
    level = np.repeat([-2, 2, -2], [100, 60, 40])
    series = labelled(
        [{"x": (np.arange(200), level + generator.normal(0, 0.4, 200))} for _ in range(6)]
    )
    classifier = fitted(series, model={"plugin": "ssm", "kind": "hmm", "states": 2, "steps": 40})
    explained = itsframe.explain(classifier, series.take([0]))
    first, second, third = explained.evidence[0].stretches
    assert (first.start, round(second.start), round(third.start), third.end) == (0, 100, 160, 199)
    assert first.state == third.state != second.state
    assert explained.render(".csv").decode().splitlines()[0].endswith("importance,state")
    assert "<th>State</th>" in explained.render(".html").decode()


@pytest.mark.parametrize("group", [[0, 1], [1, 1]], ids=["apart", "shared"])
def test_the_smoother_equals_gaussian_process_regression(group):
    batch = whole_batch(labelled([SHORT, {"a": ([0, 4], [1, 2])}]))
    smoother, readings = Smoother(batch.store.profile), Readings.of(batch)
    smoother.group = torch.tensor(group)
    for weight in smoother.parameters():
        weight += 0.3 * torch.randn(weight.shape)

    def covariance(first, second):
        (c, s), (d, t) = first, second
        rates = smoother.log_rates[smoother.group[c], None].exp()
        each = smoother.loadings[c, None] * smoother.loadings[d]
        each = each * (-rates * (s[:, None] - t).abs()[..., None] * batch.span[0]).exp()
        return each.sum(2) * (smoother.group[c, None] == smoother.group[d])

    seen, error = (
        (readings.channel[:7], readings.time[:7]),
        (readings.value - smoother.level[readings.channel])[:7],
    )
    joint = covariance(seen, seen) + (smoother.log_noise[seen[0]].exp() + LEAST_NOISE).diag()
    times = torch.tensor([-0.2, 0.0, 0.3, 0.5, 1.0, 1.4])
    asked = torch.arange(2).repeat(6), times.repeat_interleave(2)
    gain = covariance(asked, seen) @ joint.inverse()
    mean, variance = smoother(batch, readings, times.expand(2, -1))
    torch.testing.assert_close(mean[0].flatten(), smoother.level[asked[0]] + gain @ error)
    expected = covariance(asked, asked) - gain @ covariance(seen, asked)
    torch.testing.assert_close(variance[0].flatten(), expected.diagonal())
    without_itself = readings.value[:7] - joint.inverse() @ error / joint.inverse().diagonal()
    torch.testing.assert_close(
        smoother.at_readings(batch, readings, left_out=True)[:7], without_itself
    )
    own = Readings(*(part[:7] for part in readings))
    density = stats.multivariate_normal(cov=joint).logpdf(error)
    assert float(smoother.log_likelihood(batch, own)) == pytest.approx(density, abs=1e-4)


def test_large_clusters_and_lone_channels_are_told_apart():
    truth = torch.tensor([0, 1] * 45 + [2, 3, 4])
    signs = torch.randn(len(truth)).sign()
    paths = torch.randn(5, 400)[truth] * signs[:, None] + 0.6 * torch.randn(len(truth), 400)
    group = assign(paths.corrcoef(), torch.full((len(truth),), 400.0), 1.0, 0.3)
    assert torch.equal(group[:, None] == group, truth[:, None] == truth)


def test_clusters_are_recovered_and_help_a_rare_channel():
    generator, clock = np.random.default_rng(0), np.arange(50)
    truth = drifting(generator, (24, 3, 50))[:, [0, 0, 0, 1, 1, 2]] * [
        [1],
        [-1],
        [1],
        [1],
        [1],
        [1],
    ]
    noisy = truth + 0.2 * generator.normal(size=truth.shape)
    series = labelled(
        [
            {
                name: (clock[:: (n := 16 if name == "a" else 1)], row[::n])
                for name, row in zip("abcdef", one, strict=True)
            }
            for one in noisy
        ]
    )
    errors = {}
    for name in "kalman", "clustered":
        classifier, store = untrained(
            series, model="gru_interp", imputer={"plugin": name, "steps": 16}
        )
        imputer, scaling = classifier.model.imputer, classifier.profile.channel_scaling
        mean = imputer(next(Batch.split(store, 24)), torch.linspace(0, 1, 50).expand(24, -1))[
            ..., 0
        ]
        errors[name] = np.std(mean.numpy() - scaling.apply(truth[:, 0], 0))
    assert sorted(imputer.clusters) == [["a", "b", "c"], ["d", "e"], ["f"]]
    assert errors["clustered"] < 0.6 * errors["kalman"]


def test_the_intervals_for_undercounts_cover_the_true_rate():
    generator, clock = np.random.default_rng(0), np.arange(31)
    rent, own = drifting(generator, (2, 80, 31))
    rate = 40 * np.exp(0.4 * own + 0.5 * rent)
    counts = generator.binomial(generator.poisson(rate), generator.beta(12, 8, rate.shape))
    series = labelled(
        [
            {"count": (clock[::3], c[::3]), "rent": (clock, r)}
            for c, r in zip(counts, rent, strict=True)
        ]
    )
    options = {
        "plugin": "counts",
        "accuracy": 0.6,
        "accuracy_weight": 20,
        "covariate": "rent",
        "steps": 30,
    }
    classifier, store = untrained(series, model="gru_interp", imputer=options)
    imputer = classifier.model.imputer
    low, _, high = imputer.rates(
        next(Batch.split(store, 80)), torch.linspace(0, 1, 31).expand(80, -1)
    ).numpy()
    assert 0.85 < ((low[..., 0] < rate) & (rate < high[..., 0])).mean() < 0.95
    assert np.isnan(low[..., 1]).all()
    slope = imputer.slope[0] * imputer.spread[0] / classifier.profile.channel_scaling.spread[1]
    assert float(slope) == pytest.approx(0.5, abs=0.1)


def test_an_unknown_covariate_is_refused():
    with pytest.raises(UsageError, match="the channels are: dense, rare, sparse"):
        untrained(random_series(8), imputer={"plugin": "counts", "covariate": "rent"})
