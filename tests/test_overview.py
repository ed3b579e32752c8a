"""cat_scan's view of the whole series, against slow and obvious references."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import stats

from helpers import CPU, labelled, observed, random_series, whole_batch
from itsframe import Profile, SeriesSet
from itsframe.authoring.strays import Strays
from itsframe.config import resolve
from itsframe.harness.fitting import fit
from itsframe_plugins.overview import overview, ridge
from itsframe_plugins.overview.ranks import UNDEFINED, Ranks
from itsframe_plugins.overview.rhythm import Curve, Rhythm
from itsframe_plugins.overview.stacking import FOLDS, Folds, best_gains
from itsframe_plugins.overview.statistics import QUANTILES, Whole
from itsframe_plugins.overview.trees import Trees


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def four_folds(count):
    fold = torch.arange(count) % 4
    return Folds(fold, fold[:, None] == torch.arange(4))


def stars(count, seed=0):
    """Seen at random times, far less than once a cycle. The classes differ only in period."""
    generator, channels = np.random.default_rng(seed), []
    for n in range(count):
        time = np.r_[0, np.sort(generator.random(78)), 1]
        cycles = generator.uniform(300, 400) + 150 * (n % 2)
        value = np.sin(2 * np.pi * (cycles * time + generator.random()))
        channels.append({"mag": (time, value + 0.2 * generator.normal(size=80))})
    return labelled(channels)


def test_quantiles_and_moments_match_scipy():
    batch = whole_batch(random_series(6))
    found = torch.stack(Whole(batch, 0.0, 1.0).distribution(), dim=1).view(6, 3, -1)
    for row in range(6):
        for channel, name in enumerate(batch.store.profile.channels):
            values, ours = observed(batch, row, name)[1], found[row, channel]
            if len(values) > 2:
                moments = stats.skew(values), stats.kurtosis(values, fisher=False)
                np.testing.assert_allclose(ours[-2:], moments, atol=1e-3)
            expected = np.quantile(values, QUANTILES) if len(values) else np.nan
            np.testing.assert_allclose(ours[: len(QUANTILES)], expected, atol=1e-5)


def test_ranks_make_a_skewed_feature_normal_and_keep_the_undefined_apart():
    normal, ranks = torch.randn(1000, 1), Ranks()
    features = torch.cat([normal.exp(), normal * 0 + 7, normal * torch.nan], dim=1)
    ranks.fit(features)
    ranked = ranks(features)
    assert (ranked[:, 0] - normal[:, 0])[normal[:, 0].abs() < 2].abs().max() < 0.2
    assert ranked[:, 1:].unique(dim=0).tolist() == [[0, UNDEFINED]]


def test_the_periodogram_matches_the_direct_sum():
    curve = Curve(whole_batch(stars(2)), 0)
    values = curve.centred(curve.value)
    cycles = torch.arange(3, 1500) / 3
    waves = torch.exp(-2j * torch.pi * cycles[:, None, None] * curve.time)
    direct = (waves * values / curve.spread(values)[:, None]).sum(2).abs().square().T / 80
    torch.testing.assert_close(
        curve.periodogram(values, 2**18, 2**17)[:, 3:1500], direct, atol=0.15, rtol=0
    )


def test_a_period_far_shorter_than_the_gaps_is_found():
    time = np.r_[0, np.sort(np.random.default_rng(0).random(198)), 1]
    truth = [37.3, 801.7]
    batch = whole_batch(labelled([{"x": (time, np.sin(2 * np.pi * n * time))} for n in truth]))
    rhythm = Rhythm(batch.store.profile)
    rhythm.fit(batch, 2**20)
    np.testing.assert_allclose(rhythm(batch)[:, 1].exp(), truth, atol=0.05)


def test_regular_sampling_never_gives_an_alias():
    time, phases = np.linspace(0, 1, 100), np.arange(24)
    batch = whole_batch(labelled([{"x": (time, np.sin(40 * np.pi * time + p))} for p in phases]))
    rhythm = Rhythm(batch.store.profile)
    rhythm.fit(batch, 2**20)
    np.testing.assert_allclose(rhythm(batch)[:, 1].exp(), 20, atol=0.2)


def test_a_rare_flag_keeps_its_rank():
    flag, ranks = (torch.arange(3000) < 5).float()[:, None], Ranks()
    ranks.fit(flag)
    assert ranks(flag)[0] > ranks(flag)[-1] + 1


def test_a_ridges_held_out_scores_are_those_of_a_fit_without_the_fold():
    features, targets, folds = torch.randn(30, 50), torch.randn(30, 3), four_folds(30)
    folds.left_out[:2, 2] = True
    kernel, rest, inside = features @ features.T / 50, ~folds.left_out[:, 2], folds.fold == 2
    solutions = ridge._solutions(kernel.clone(), targets, folds)
    for penalty, (_, held_out) in zip(ridge.PENALTIES, solutions, strict=True):
        dual = torch.linalg.solve(kernel[rest][:, rest] + penalty * torch.eye(21), targets[rest])
        np.testing.assert_allclose(held_out[inside], kernel[inside][:, rest] @ dual, atol=1e-4)


@pytest.mark.parametrize("classes", [2, 6])
@pytest.mark.parametrize("name", ["trees", "ridge"])
def test_a_learner_finds_an_interaction_and_scores_noise_at_chance(name, classes):
    features = torch.randn(900, 4)
    labels = (features[:, 0] * features[:, 1] > 0) + 2 * torch.bucketize(
        features[:, 2].clone(), torch.tensor([-0.43, 0.43])
    ) % classes
    learner = Trees(classes) if name == "trees" else ridge.Ridge(classes, bend=3)
    extra = [four_folds(600), *[torch.ones(4)] * (name == "trees")]
    held_out = learner.fit(features[:600], labels[:600], *extra)
    assert (held_out.argmax(1) == labels[:600]).float().mean() > 0.7
    assert (learner(features[600:]).argmax(1) == labels[600:]).float().mean() > 0.7
    noise = labels[300:]
    assert (learner.fit(features[:600], noise, *extra).argmax(1) == noise).float().mean() < (
        1 / classes + 0.07
    )


def test_gains_go_to_the_learner_that_knows():
    labels = torch.arange(600) % 3
    knows = torch.nn.functional.one_hot(labels) + torch.randn(600, 3)
    scores = torch.stack([knows, torch.randn(600, 3), -knows], dim=2)
    # With unit noise on a unit signal, the log likelihood ratio is the score itself.
    np.testing.assert_allclose(best_gains(scores, torch.zeros(3), labels), [1, 0, 0], atol=0.15)


def test_folds_keep_a_group_together_and_leave_out_windows_that_overlap():
    series = random_series(64)
    grouped = replace(series, groups=(np.arange(64) // 4).astype(str))
    fold = Folds.of(whole_batch(grouped).store).fold.view(-1, 4)
    assert (fold == fold[:, :1]).all()
    assert len(fold.unique()) == FOLDS
    mixed = replace(series, groups=(np.arange(64) % 21).astype(str))
    fold, left_out = Folds.of(whole_batch(mixed).store)
    assert all(left_out[row % 21 :: 21, fold[row]].all() for row in range(64))
    for length, overlapping in (0.6, 4), (30, 0):  # of the longer, too few would be left
        start = 60 + np.arange(64) / 4
        windows = replace(series, recording=np.zeros(64, int), start=start, end=start + length)
        fold, left_out = Folds.of(whole_batch(windows, Profile.fit(series)).store)
        assert fold.tolist() == (np.arange(64) // 8).tolist()
        expected = range(24 - overlapping // 2, 32 + overlapping // 2)
        assert left_out[:, 3].nonzero()[:, 0].tolist() == list(expected)


def test_the_overview_classifies_by_period_and_outweighs_the_glimpses(monkeypatch):
    monkeypatch.setattr(overview, "MOST_RIDGE_SERIES", 50)  # so the trees take a second batch
    config, unseen = resolve({"model": "cat_scan", "epochs": 2}), stars(40, seed=2)
    classifier = fit(config, CPU, stars(80), stars(20, seed=1)).classifier
    assert (classifier.predict(unseen) == unseen.labels).mean() > 0.9
    assert classifier.model.share < 0.3
    batch = whole_batch(unseen, classifier.profile, 0)
    classifier.model(batch)
    with Strays(classifier.model):
        classifier.model.overview(batch)


def test_a_class_with_one_series_and_one_only_in_validation_are_survived():
    def series(labels):
        channels = [{"x": ([0, 1, 2], [n, -n, 1])} for n in range(len(labels))]
        return SeriesSet.from_channels(channels, labels=list(labels))

    config = resolve({"model": "cat_scan", "epochs": 1})
    classifier = fit(config, CPU, series("aab"), series("ac")).classifier
    assert np.isfinite(classifier.predict_proba(series("abc"))).all()
