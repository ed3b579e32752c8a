"""Gaussian smoothing in continuous time, of channels that may share their latent state."""

import math
from collections.abc import Callable
from typing import NamedTuple, final

import torch
from jaxtyping import Float, Int64
from torch import Tensor, nn

from itsframe import Batch, Profile, Store
from itsframe_plugins.chunks import sample_of
from itsframe_plugins.statespace.gaussian import (
    Belief,
    Evidence,
    filtered,
    log_likelihoods,
    predicted,
)

FIT_OBSERVATIONS = 2**13  # in a step
LEAST_NOISE = 2e-3
TICKS = 2**28


class Readings(NamedTuple):
    """A batch's observations. Times are fractions of the span."""

    series: Tensor
    channel: Tensor
    time: Tensor
    value: Tensor
    doubt: Tensor
    """A variance that is known for each, beyond its channel's noise."""

    @classmethod
    def of(cls, batch: Batch) -> "Readings":
        segment, seen = batch.flat()
        places = segment // batch.channels, segment % batch.channels
        return cls(*places, seen.time, seen.value, torch.zeros_like(seen.value))


class Estimate(NamedTuple):
    mean: Tensor
    variance: Tensor


@final
class Smoother(nn.Module):
    """Each group of channels has a slow and a fast Ornstein-Uhlenbeck process.

    A channel is its level, plus its loadings times those two, plus noise.
    """

    group: Tensor

    def __init__(self, profile: Profile) -> None:
        super().__init__()
        counts = torch.tensor(profile.mean_counts).clamp(min=2)
        self.register_buffer("group", torch.arange(len(counts)))
        self.log_rates = nn.Parameter(torch.stack([0 * counts - 1, (counts / 3).log()], dim=1))
        self.loadings = nn.Parameter(torch.full((len(counts), 2), 0.6))
        self.level = nn.Parameter(torch.zeros(len(counts)))
        self.log_noise = nn.Parameter(torch.full((len(counts),), -1.5))
        self.requires_grad_(False)  # they are fitted by likelihood, not by a classifier's loss

    def fit(
        self,
        train: Store,
        read: Callable[[Batch], Readings],
        steps: int,
        also: tuple[nn.Parameter, ...] = (),
    ) -> None:
        """By maximum likelihood, over its own weights and any that `read` uses `also`."""
        weights, usual = [*self.parameters(), *also], sum(train.profile.mean_counts)
        share = min(4 * FIT_OBSERVATIONS / usual, 1)  # of the span, for a very long series
        optimiser = torch.optim.Adam(
            [weight.requires_grad_() for weight in weights], betas=(0.8, 0.95)
        )
        with torch.enable_grad():
            for step in range(steps):
                batch = sample_of(train, FIT_OBSERVATIONS)
                readings, start = read(batch), float(torch.rand(())) * (1 - share)
                inside = (readings.time - start - share / 2).abs() <= share / 2 + 1e-6
                loss = -self.log_likelihood(batch, Readings(*(part[inside] for part in readings)))
                optimiser.param_groups[0]["lr"] = 0.2 * (1 - step / steps)
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
        optimiser.zero_grad()
        for weight in weights:
            weight.requires_grad_(False)

    def log_likelihood(self, batch: Batch, readings: Readings) -> Float[Tensor, ""]:
        stream = Stream(self, batch, readings)
        return log_likelihoods(stream.move, stream.evidence).sum()

    def forward(
        self, batch: Batch, readings: Readings, times: Float[Tensor, "batch queries"]
    ) -> Estimate:
        """Without the noise, as (batch, queries, channels)."""
        stream, (groups, member) = (
            Stream(self, batch, readings),
            self.group.unique(return_inverse=True),
        )
        track = (
            torch.arange(len(batch), device=batch.device)[:, None, None] * batch.channels + groups
        )
        time = times[..., None]
        after = torch.searchsorted(stream.keys, _keys(track, time))

        def from_step(belief: Belief, step: Tensor) -> Belief:
            inside = step.clamp(0, len(stream.keys) - 1)
            elapsed = (time - stream.time[inside]).abs() * batch.span[:, None, None]
            linked = (stream.track[inside] == track) & (inside == step)
            return belief.at(inside).moved(self.move(groups, elapsed, linked))

        earlier = from_step(filtered(stream.move, stream.evidence), after - 1)
        belief = earlier.joined(from_step(stream.backwards(filtered), after))
        return self._read(Belief(*(part[:, :, member] for part in belief)), slice(None))

    def at_readings(self, batch: Batch, readings: Readings, *, left_out: bool) -> Tensor:
        """The mean at each reading, from all of them or from all but itself."""
        stream = Stream(self, batch, readings)
        earlier = (predicted if left_out else filtered)(stream.move, stream.evidence)
        belief = earlier.joined(stream.backwards(predicted)).at(stream.order.argsort()[:-1])
        return self._read(belief, readings.channel).mean

    def move(self, group: Tensor, elapsed: Tensor, linked: Tensor) -> Tensor:
        kept = (-self.log_rates[group].exp() * elapsed[..., None]).exp()
        return (kept * linked[..., None]).diag_embed()

    def _read(self, belief: Belief, channel: Tensor | slice) -> Estimate:
        loadings = self.loadings[channel]
        variance = (belief.covariance * loadings[..., None] * loadings[..., None, :]).sum((-2, -1))
        mean = self.level[channel] + (belief.mean[..., 0] * loadings).sum(-1)
        return Estimate(mean, variance.clamp(min=0))


@final
class Stream:
    """Readings in the order of (series, group, time). A last one, of no series, keeps it from
    being empty."""

    def __init__(self, smoother: Smoother, batch: Batch, readings: Readings) -> None:
        padded = [nn.functional.pad(part, (0, 1)) for part in readings]
        track = padded[0] * batch.channels + smoother.group[padded[1]]
        track[-1] = len(batch) * batch.channels
        self.keys, self.order = _keys(track, padded[2]).sort(stable=True)
        series, channel, self.time, value, doubt = (part[self.order] for part in padded)
        self.track = track[self.order]
        elapsed = self.time.diff(prepend=self.time[:1]).clamp(min=0) * batch.span[series]
        linked = self.track.diff(prepend=self.track[:1] - 1) == 0
        self.move = smoother.move(smoother.group[channel], elapsed, linked)

        real = self.track < len(batch) * batch.channels
        noise = smoother.log_noise[channel].exp() + LEAST_NOISE + doubt
        error, loadings = value - smoother.level[channel], smoother.loadings[channel, :, None]
        weighted = loadings * (real / noise)[:, None, None]
        constant = (error.square() / noise + (2 * math.pi * noise).log()) * real / -2
        self.evidence = Evidence(constant, weighted * error[:, None, None], weighted * loadings.mT)

    def backwards(self, infer: Callable[[Tensor, Evidence], Belief]) -> Belief:
        """The processes look the same in reverse, so one filter serves both ways."""
        reverse = Evidence(*(part.flip(0) for part in self.evidence))
        return Belief(*(part.flip(0) for part in infer(self.move.roll(-1, 0).flip(0), reverse)))


def _keys(track: Int64[Tensor, "..."], time: Tensor) -> Int64[Tensor, "..."]:
    return track * 4 * TICKS + (time.detach().clamp(-1, 2) * TICKS).long() + TICKS
