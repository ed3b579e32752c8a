"""What must hold for every model."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import itsframe
from helpers import MODELS, NEURAL, fitted, labelled, random_channels, random_series, untrained
from itsframe import Batch, SeriesSet, UsageError
from itsframe.training import model_file

AWKWARD = {
    "no observations": {},
    "one observation": {"dense": ([7.0], [1.0])},
    "one instant": {"dense": ([7.0], [1.0]), "sparse": ([7.0], [2.0])},
    "empty channel": {"dense": ([0, 1], [1, 2]), "sparse": ([], [])},
    "only missing values": {"dense": ([0, 1], [np.nan, np.nan])},
    "repeated and unsorted times": {"dense": ([3, 1, 3, 2, 1], [1, 2, 3, 4, 5])},
    "wild values and span": {"dense": ([0, 1e15], [1e200, -1e200])},
}

every_model = pytest.mark.parametrize("settings", MODELS, ids=str)


@pytest.fixture(scope="module", params=MODELS, ids=str)
def classifier(request):
    return fitted(random_series(24), **request.param)


def assert_same(first, second, atol=1e-6):
    np.testing.assert_allclose(first, second, atol=atol, rtol=0)


def test_a_prediction_is_deterministic(classifier):
    series = random_series(12, seed=1)
    probabilities = classifier.predict_proba(series)
    assert np.array_equal(probabilities, classifier.predict_proba(series))
    assert probabilities[:, 0].std() > 1e-4


def test_batch_mates_and_order_do_not_matter(classifier):
    channels = [*random_channels(8, seed=1), *random_channels(1, most=300), *AWKWARD.values()]
    together = classifier.predict_proba(labelled(channels))
    assert_same(np.vstack([classifier.predict_proba(labelled([c])) for c in channels]), together)
    assert_same(classifier.predict_proba(labelled(channels[::-1]))[::-1], together)


def test_a_constant_added_to_all_times_does_not_matter(classifier):
    regular = {"dense": (0.1 * np.arange(101), np.cos(np.arange(101)))}
    channels = [*random_channels(12, seed=1), regular]
    shifted = [{name: (t + 1.7e9, v) for name, (t, v) in one.items()} for one in channels]
    # Adding 1.7e9 rounds a time by 1e-7, which thresholds on convolutions can magnify.
    name = classifier.config.choices["model"].record.name
    tolerance = {"minirocket": 2e-3, "cat_scan": 1e-4}.get(name, 1e-6)
    assert_same(*(classifier.predict_proba(labelled(e)) for e in (channels, shifted)), tolerance)


def test_unsorted_and_repeated_times_equal_their_tidy_form(classifier):
    tidy = {"dense": ([1, 2, 3], [3.5, 4, 2])}
    assert_same(*classifier.predict_proba(labelled([AWKWARD["repeated and unsorted times"], tidy])))


def test_a_window_is_predicted_as_a_copy_of_it_would_be(classifier):
    times, values = np.arange(100.0), np.random.default_rng(0).normal(size=100)
    recording = labelled([{"dense": (times, values)}])
    window = replace(recording, start=np.array([20.0]), end=np.array([60.0]))
    copy = labelled([{"dense": (times[20:61], values[20:61])}])
    assert_same(classifier.predict_proba(window), classifier.predict_proba(copy))


@every_model
def test_static_covariates_and_the_span_reach_the_model(settings):
    short, long = ({"dense": ([0, end], [1, 2])} for end in (10, 500))
    columns = {"static": {"age": [30, 80, 30] * 10}, "labels": [0, 1, 1] * 10}
    series = SeriesSet.from_channels([short, short, long] * 10, **columns)
    young, old, longer = fitted(series, **settings).predict_proba(series)[:3, 0]
    assert min(abs(young - old), abs(young - longer)) > 1e-4


def test_a_saved_model_predicts_the_same(classifier, tmp_path):
    (tmp_path / "model.safetensors").write_bytes(model_file.encode(classifier))
    series = random_series(8, seed=1)
    loaded = itsframe.load(tmp_path, device="cpu")
    assert np.array_equal(loaded.predict_proba(series), classifier.predict_proba(series))


def test_series_with_none_of_the_channels_are_refused(classifier):
    with pytest.raises(UsageError, match="matched by name"):
        classifier.predict(SeriesSet.from_channels([{"Dense": ([0], [1])}]))


@every_model
def test_the_unit_of_time_does_not_matter(settings):
    hours = random_channels(16)
    seconds = [{name: (t * 3600, v) for name, (t, v) in one.items()} for one in hours]
    sets = labelled(hours), labelled(seconds)
    assert_same(*(fitted(each, **settings).predict_proba(each) for each in sets), atol=1e-4)


@every_model
def test_awkward_series_and_a_last_batch_of_one_train(settings):
    series = labelled([*random_channels(17 - len(AWKWARD)), *AWKWARD.values()])
    probabilities = fitted(series, batch_size=8, **settings).predict_proba(series)
    assert_same(probabilities.sum(axis=1), 1)


@pytest.mark.parametrize("settings", NEURAL, ids=str)
def test_every_parameter_gets_a_gradient(settings):
    classifier, store = untrained(random_series(16), **settings)
    model = classifier.model.train()
    sum(next(model.losses(Batch(store, torch.arange(16)))).values()).backward()
    for name, weight in model.named_parameters():
        assert weight.grad.isfinite().all(), name
        assert weight.grad.any() or name.endswith("trust"), name  # noise has no motif to trust
