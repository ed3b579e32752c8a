import math

import pytest
import torch

from helpers import random_series, untrained, whole_batch
from itsframe import Batch, Rollout
from itsframe.config import resolve

SPREAD, DRAWS = 0.2, 200_000


def toy_policy(bias=0.0, plugin="reinforce", **options):
    """A policy with one constant state, on many copies of one series of class 0."""
    store = whole_batch(random_series(2)).store
    torch.manual_seed(0)
    choice = resolve({"policy": {"plugin": plugin, "spread": SPREAD, "weight": 1, **options}})
    policy = choice.choices["policy"].build(store.profile, 3, 3)
    torch.nn.init.constant_(list(policy.network.parameters())[-1], bias)
    if hasattr(policy, "widening"):  # a narrow spread would need many more draws
        torch.nn.init.constant_(policy.widening.weight, 0.02)
        torch.nn.init.zeros_(policy.widening.bias)
    return policy, Batch(store, torch.zeros(DRAWS, dtype=torch.int64))


def toy_losses(policy, batch, threshold):
    """The class is right when both chosen moments, once clamped, reach `threshold`."""

    def roll(batch, moments=None):
        states = torch.ones(3, len(batch), 3)
        if moments is None:
            moments = torch.stack([policy(batch, k, states[k], None) for k in range(3)])
        right = (moments[1:].clamp(0, 1) >= threshold).all(dim=0)
        return Rollout(moments, states, None, torch.stack([right, ~right], dim=1) * 30.0, batch)

    return policy.losses(batch, roll)


@pytest.mark.parametrize(
    "options",
    [
        {"baseline": True},
        {"baseline": False},
        {"plugin": "rloo", "rollouts": 2},
        {"plugin": "rloo", "reward": "correct"},
        {"plugin": "actor_critic", "trace": 1},
        {"plugin": "ppo", "trace": 1},
    ],
    ids=str,
)
@pytest.mark.parametrize(
    ("bias", "threshold"), [(0.0, 0.5), (2.0, 0.95)], ids=["inside", "clamped"]
)
def test_the_exact_gradient_is_estimated(options, bias, threshold):
    policy, batch = toy_policy(bias, **options)
    weights, state = list(policy.network.parameters()), torch.ones(1, 3)
    estimate = torch.autograd.grad(next(toy_losses(policy, batch, threshold))["policy"], weights)
    reach = torch.special.ndtr((policy.mean(state) - threshold) / policy.spread(state))[0]
    exact = torch.autograd.grad(-(2 * reach**2 - 1), weights)
    assert exact[-1].abs() > 0.1
    torch.testing.assert_close(estimate, exact, rtol=0.04, atol=1e-4)


def test_a_learned_spread_has_the_normals_density_and_entropy():
    policy, batch = toy_policy(plugin="actor_critic", entropy=0.3)
    states, moments = torch.randn(3, 5, 3), torch.rand(3, 5)
    rollout = Rollout(moments, states, None, torch.randn(5, 2), Batch(batch.store, batch.rows[:5]))
    flat = states[:-1].flatten(0, 1)
    normal = torch.distributions.Normal(policy.mean(flat), policy.spread(flat))
    constant = math.log(2 * math.pi) / 2
    density = normal.log_prob(moments[1:].flatten()) + constant
    torch.testing.assert_close(policy.log_density(rollout).flatten(), density)
    terms = next(policy.losses(rollout.batch, lambda batch, moments=None: rollout))
    bonus = 0.3 * (normal.entropy() - constant - 0.5).sum() / 5
    torch.testing.assert_close(terms["entropy"], -bonus)


def test_advantages_follow_the_gae_recursion():
    policy, batch = toy_policy(plugin="actor_critic", trace=0.3, reward="correct")
    values, one = torch.tensor([[0.2], [0.7]]), Batch(batch.store, batch.rows[:1])
    rollout = Rollout(None, None, None, torch.tensor([[0.0, 1.0]]), one)  # the wrong class
    last = -1 - 0.7
    wanted = torch.tensor([[0.7 - 0.2 + 0.3 * last], [last]])
    torch.testing.assert_close(policy.advantages(rollout, values), wanted)


def test_ppo_stops_pushing_once_the_policy_has_moved_far():
    def second_push(clip):
        policy, batch = toy_policy(plugin="ppo", updates=3, clip=clip, trace=1)
        bias, losses = policy.network.output_bias, toy_losses(policy, batch, 0.5)
        next(losses)
        bias.data += 0.3
        push = -torch.autograd.grad(next(losses)["policy"], bias)[0].item()
        assert len(list(losses)) == 1
        return push

    assert second_push(0.01) < 0.2 * second_push(0.99)


def test_pathwise_differentiates_through_its_draw():
    policy, batch = toy_policy(plugin="pathwise", weight=0.5)
    weights, states = list(policy.parameters()), torch.ones(DRAWS, 3)
    moments = policy(batch, 1, states, None)
    assert moments.std().item() == pytest.approx(SPREAD, rel=0.01)
    exact = torch.autograd.grad(0.5 * (policy.mean(states[:1])[0] ** 2 + SPREAD**2), weights)
    estimate = torch.autograd.grad(moments.square().mean(), weights)
    torch.testing.assert_close(estimate, exact, rtol=0.01, atol=1e-5)


def test_the_baseline_learns_the_expected_reward():
    policy, batch = toy_policy()
    adam = torch.optim.Adam(policy.baseline.parameters(), 0.01)
    for _ in range(150):
        adam.zero_grad()
        next(toy_losses(policy, Batch(batch.store, batch.rows[:2000]), 0.5))["baseline"].backward()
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


def test_grid_spreads_its_moments_evenly():
    model, batch = glimpse_model(policy="grid")
    for training in True, False:
        moments = model.train(training).roll(batch).moments
        assert moments.T.tolist() == [[0.125, 0.375, 0.625, 0.875]] * 400


def test_a_rollout_can_be_repeated_and_replayed():
    model, batch = glimpse_model()
    rollout = model.train().roll(batch.repeat(2))
    replay = model.roll(batch, rollout.moments[:, 400:])
    assert not torch.equal(rollout.moments[:, :400], replay.moments)
    torch.testing.assert_close(replay.logits, rollout.logits[400:])
