"""A Kalman filter for a state that is standard normal when nothing is known of it.

The steps are combined as by Särkkä and García-Fernández (2021). Vectors are columns, and every
array starts with an axis of steps.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from itsframe_plugins.statespace.prefix import Parts, prefixes


class Belief(NamedTuple):
    mean: Tensor
    covariance: Tensor

    def moved(self, move: Tensor) -> "Belief":
        """After the state becomes `move` times itself, plus the noise that keeps it standard."""
        eye = _eye(move)
        return Belief(move @ self.mean, eye + move @ (self.covariance - eye) @ move.mT)

    def at(self, steps: Tensor) -> "Belief":
        return Belief(self.mean[steps], self.covariance[steps])

    def joined(self, other: "Belief") -> "Belief":
        """With a belief from other observations. They share the prior, which must count once."""
        first, second = self.covariance, other.covariance
        inverse = torch.linalg.inv_ex(first + second - first @ second).inverse
        mean = second @ inverse @ self.mean + first @ inverse.mT @ other.mean
        return Belief(mean, second @ inverse @ first)


class Evidence(NamedTuple):
    """A step's log likelihood, as `constant + pull' state - state' stiffness state / 2`."""

    constant: Tensor
    pull: Tensor
    stiffness: Tensor


def filtered(move: Tensor, evidence: Evidence) -> Belief:
    """Given each step and those before it. A `move` of 0 starts afresh, as the first one must."""
    eye = _eye(move)
    noise = eye - move @ move.mT
    share = torch.linalg.inv_ex(eye + noise @ evidence.stiffness).inverse
    onward, covariance = share @ move, share @ noise
    backward = onward.mT @ evidence.pull, onward.mT @ evidence.stiffness @ move
    elements = onward, covariance @ evidence.pull, covariance, *backward
    return Belief(*prefixes(_combine, elements)[1:3])


def predicted(move: Tensor, evidence: Evidence) -> Belief:
    """Given the steps before each."""
    return Belief(*(part.roll(1, 0) for part in filtered(move, evidence))).moved(move)


def log_likelihoods(move: Tensor, evidence: Evidence) -> Tensor:
    """Of each step, given those before it."""
    (mean, covariance), (constant, pull, stiffness) = predicted(move, evidence), evidence
    surprise, growth = pull - stiffness @ mean, _eye(move) + covariance @ stiffness
    gained = surprise.mT @ torch.linalg.solve_ex(growth, covariance @ surprise).result
    square = (mean.mT @ (pull + surprise) + gained)[..., 0, 0]
    return constant + (square - growth.slogdet().logabsdet) / 2


def _combine(earlier: Parts, later: Parts) -> Parts:
    (move, mean, covariance, pull, stiffness) = earlier
    (next_move, next_mean, next_covariance, next_pull, next_stiffness) = later
    share = torch.linalg.inv_ex(_eye(move) + covariance @ next_stiffness).inverse
    onward, back = next_move @ share, (share @ move).mT
    return (
        onward @ move,
        onward @ (mean + covariance @ next_pull) + next_mean,
        onward @ covariance @ next_move.mT + next_covariance,
        back @ (next_pull - next_stiffness @ mean) + pull,
        back @ next_stiffness @ move + stiffness,
    )


def _eye(like: Tensor) -> Tensor:
    return torch.eye(like.shape[-1], dtype=like.dtype, device=like.device)
