import pytest
import torch

from helpers import random_series, untrained, whole_batch
from itsframe import Batch, Rollout
from itsframe_plugins.policies import ReinforceOptions
from itsframe_plugins.policies.reinforce import Reinforce

SPREAD, DRAWS = 0.2, 200_000


def toy_policy(baseline, bias):
    """A policy with one constant state, on many copies of one series of class 0."""
    store = whole_batch(random_series(2)).store
    torch.manual_seed(0)
    options = ReinforceOptions(spread=SPREAD, weight=1, baseline=baseline)
    policy = Reinforce(options, store.profile, 3, 3)
    torch.nn.init.constant_(list(policy.network.parameters())[-1], bias)
    return policy, Batch(store, torch.zeros(DRAWS, dtype=torch.int64))


def toy_losses(policy, batch, threshold):
    """The class is right when both chosen moments, once clamped, reach `threshold`."""

    def roll(batch, moments=None):
        states = torch.ones(3, len(batch), 3)
        chosen = torch.stack([policy(batch, k, states[k], None) for k in range(3)])
        right = (chosen[1:].clamp(0, 1) >= threshold).all(dim=0)
        return Rollout(chosen, states, None, torch.stack([right, ~right], dim=1).float(), batch)

    return next(policy.losses(batch, roll))


@pytest.mark.parametrize("baseline", [True, False])
@pytest.mark.parametrize(
    ("bias", "threshold"), [(0.0, 0.5), (2.0, 0.95)], ids=["inside", "clamped"]
)
def test_reinforce_estimates_the_exact_gradient(baseline, bias, threshold):
    policy, batch = toy_policy(baseline, bias)
    weights = list(policy.network.parameters())
    estimate = torch.autograd.grad(toy_losses(policy, batch, threshold)["policy"], weights)
    reach = torch.special.ndtr((policy.mean(torch.ones(1, 3))[0] - threshold) / SPREAD)
    exact = torch.autograd.grad(-(2 * reach**2 - 1), weights)
    assert exact[-1].abs() > 0.1
    torch.testing.assert_close(estimate, exact, rtol=0.04, atol=1e-4)


def test_the_baseline_learns_the_expected_reward():
    policy, batch = toy_policy(True, 0.0)
    adam = torch.optim.Adam(policy.baseline.parameters(), 0.01)
    for _ in range(150):
        adam.zero_grad()
        toy_losses(policy, Batch(batch.store, batch.rows[:2000]), 0.5)["baseline"].backward()
        adam.step()
    reach = torch.special.ndtr((policy.mean(torch.ones(1, 3))[0] - 0.5) / SPREAD)
    assert policy.baseline(torch.ones(1, 3)).item() == pytest.approx(
        (2 * reach**2 - 1).item(), abs=0.04
    )


def glimpse_model(**settings):
    classifier, store = untrained(random_series(400), **settings)
    return classifier.model, next(Batch.split(store, 400))


def test_reinforce_starts_anywhere_in_training_and_follows_its_mean_in_prediction():
    model, batch = glimpse_model()
    first = model.train().roll(batch).moments[0]
    assert first.sort().values.tolist() == pytest.approx(
        torch.linspace(0, 1, 400).tolist(), abs=0.1
    )
    rollout = model.eval().roll(batch)
    assert rollout.moments.shape == (4, 400)
    assert (rollout.moments[0] == 0.5).all()
    torch.testing.assert_close(
        rollout.moments[1:], torch.stack([*map(model.policy.mean, rollout.states[:-1])])
    )


def test_random_predicts_from_one_seeded_set_of_moments():
    def moments(seed):
        model, batch = glimpse_model(policy="random", seed=seed)
        assert len(model.train().roll(batch).moments.unique()) > 1500
        return model.eval().roll(batch).moments.unique().tolist()

    assert len(moments(0)) == 4
    assert moments(0) == moments(0) != moments(1)


def test_a_rollout_can_be_repeated_and_replayed():
    model, batch = glimpse_model()
    rollout = model.train().roll(batch.repeat(2))
    replay = model.roll(batch, rollout.moments[:, 400:])
    assert not torch.equal(rollout.moments[:, :400], replay.moments)
    torch.testing.assert_close(replay.logits, rollout.logits[400:])
