import numpy as np
import pytest
import torch

import itsframe
from helpers import QUICK, labelled, random_series, untrained
from itsframe import Batch, UsageError
from itsframe.config import resolve

SWEEPS = [
    {"model": "gru_d"},
    {"model": {"plugin": "gru_dt", "times": "observations"}},
    {"model": {"plugin": "gru_interp", "times": "observations"}, "transition": "lstm"},
    {"model": {"plugin": "ncde", "times": "observations"}},
    {"model": "mtan"},
]


def noise(steps, count=4):
    values = np.random.default_rng(0).normal(size=(count, steps))
    return labelled([{"x": (np.arange(steps), row)} for row in values])


def prepared(series, **settings):
    classifier, store = untrained(series, **{"model": "gru_interp"} | settings)
    return classifier.model.train(), next(Batch.split(store, len(series)))


def gradient(model, batch):
    (terms,) = model.losses(batch)
    slopes = torch.autograd.grad(terms["classification"], model.recurrence(batch).weights)
    return torch.cat([part.flatten() for part in slopes])


@pytest.mark.parametrize("settings", SWEEPS, ids=str)
def test_window_by_window_equals_the_whole_sweep(settings):
    model, batch = prepared(random_series(6), **settings)
    sweep = model.eval().recurrence(batch)
    state, steps = sweep.initial(), sweep.timeline.time.shape[1]
    for start in range(0, steps, 5):
        state = sweep.advance(state, start, min(start + 5, steps))
    torch.testing.assert_close(sweep.classify(state), model(batch))


def test_a_loss_reaches_exactly_so_many_steps_back():
    model, batch = prepared(noise(40), truncation=7, truncation_stride=40)
    found, sweep = gradient(model, batch), model.recurrence(batch)
    state = sweep.advance(sweep.advance(sweep.initial(), 0, 33).detach(), 33, 40)
    loss = torch.nn.functional.cross_entropy(sweep.classify(state), batch.labels)
    slopes = torch.autograd.grad(loss, sweep.weights)
    torch.testing.assert_close(found, torch.cat([part.flatten() for part in slopes]))


def test_the_losses_do_not_depend_on_the_reach():
    means = []
    for reach, steps in (3, 8), (20, 4), (999, 1):
        model, batch = prepared(noise(80), truncation=reach, truncation_stride=10)
        losses = [terms["classification"].item() for terms in model.losses(batch)]
        assert len(losses) == steps
        means.append(np.mean(losses))
    np.testing.assert_allclose(means, means[0], rtol=1e-5)


def test_the_adaptive_reach_follows_the_memory_and_bounds_the_bias():
    reaches = []
    for keep_bias in 0, 3:
        settings = {"truncation": "adaptive", "truncation_stride": 300, "truncation_bias": 0.05}
        model, batch = prepared(noise(300), **settings)
        model.transition.gru.state_bias.data.view(3, -1)[1] += keep_bias
        for _ in range(2):
            model.end_epoch()
            truncated = gradient(model, batch)
        reaches.append(int(model.truncation.reach))
        model.truncation.epoch_reach = 300
        full = gradient(model, batch)
        assert 0 < (truncated - full).norm() / full.norm() < 0.05
    assert 4 * reaches[0] < reaches[1] < 300


def test_what_is_kept_for_the_gradient_does_not_grow_with_the_series():
    def most_kept(steps):
        (model, batch), sizes, most = prepared(noise(steps), model="gru_d", truncation=32), [], 0
        with torch.autograd.graph.saved_tensors_hooks(
            lambda t: sizes.append(t.numel()) or t, lambda t: t
        ):
            for _ in model.losses(batch):
                most = max(most, sum(sizes))
                sizes.clear()
        return most

    assert 0 < most_kept(128) == most_kept(1280)


def test_a_truncated_run_is_saved_whole(cli):
    cli(f"{QUICK} --model gru_d --truncation adaptive --truncation-stride 16 --out a")
    model = itsframe.load("a").model
    assert (model.schedule.length, model.truncation.adaptive) == (40, True)
    assert "cannot be 0" in cli("run --model gru_d --truncation 0", status=2).err.replace("'", "")


def test_only_a_sweep_can_be_truncated():
    with pytest.raises(UsageError, match="'cat' is not one"):
        resolve({"truncation": 10})
