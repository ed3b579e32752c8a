from typing import final

import torch
from jaxtyping import Float
from torch import Tensor, nn

from itsframe import Batch, Profile, Store, UsageError
from itsframe_plugins.chunks import sample_of
from itsframe_plugins.imputers import CountsOptions
from itsframe_plugins.imputers.smoothing import Smoothing
from itsframe_plugins.statespace.smoother import Estimate, Readings

REFINEMENTS = 2
SAMPLE_OBSERVATIONS = 2**22
LEAST_SPREAD = 0.05


@final
class Counts(Smoothing):
    """A count is Poisson, with a mean of the true rate times an accuracy drawn for that count.

    The log of the rate drifts, and follows the covariate. It is smoothed by Laplace's method.
    Channels that are not counts are smoothed as by `kalman`.
    """

    options: CountsOptions
    is_count: Tensor
    centre: Tensor
    spread: Tensor

    def __init__(self, options: CountsOptions, profile: Profile) -> None:
        super().__init__(options, profile)
        channels, name = profile.channels, options.covariate
        if name is not None and name not in channels:
            raise UsageError(
                f"--imputer.covariate is '{name}', but the channels are: {', '.join(channels)}."
            )
        self.covariate = None if name is None else channels.index(name)
        self.slope = nn.Parameter(torch.zeros(len(channels)), requires_grad=False)
        self.register_buffer("is_count", torch.zeros(len(channels), dtype=torch.bool))
        self.register_buffer("centre", torch.zeros(len(channels)))
        self.register_buffer("spread", torch.ones(len(channels)))
        # The log of a Beta variable has its mean and variance in closed form.
        beta = options.accuracy_weight * torch.tensor([options.accuracy, 1], dtype=torch.float64)
        self.log_accuracy = -float(beta.digamma().diff())
        self.accuracy_doubt = -float(beta.polygamma(1).diff())

    def fit(self, train: Store, validation: Store | None) -> None:
        segment, seen = sample_of(train, SAMPLE_OBSERVATIONS).flat()
        channel, raw = segment % len(self.slope), seen.raw_value

        def mean(values: Tensor) -> Tensor:
            return torch.zeros_like(self.slope).scatter_reduce_(
                0, channel, values, "mean", include_self=False
            )

        self.is_count = mean(((raw < 0) | (raw.frac() != 0)).float()) == 0
        if self.covariate is not None:
            self.is_count[self.covariate] = False
        logs = (raw.clamp(min=0) + 0.5).log()
        self.centre = mean(logs)
        self.spread = mean((logs - self.centre[channel]).square()).sqrt().clamp(min=LEAST_SPREAD)
        self.own.log_noise[self.is_count] = -4  # the Poisson noise is already known
        self.own.fit(train, self._linearised, self.options.steps, (self.slope,))

    def estimate(self, batch: Batch, times: Tensor) -> Estimate:
        mean, variance = self.own(batch, self._linearised(batch), times)
        return Estimate(mean + self.slope * self.is_count * self._covariate(batch, times), variance)

    def rates(
        self, batch: Batch, times: Float[Tensor, "batch queries"], level: float = 0.9
    ) -> Float[Tensor, "3 batch queries channels"]:
        """The true rate's lower bound, median and upper bound; NaN for a channel of no counts."""
        mean, variance = self.estimate(batch, times)
        quantiles = torch.tensor([-level, 0, level], device=batch.device).erfinv() * 2**0.5
        scaled = mean + quantiles[:, None, None, None] * variance.sqrt()
        rates = (self.centre + self.spread * scaled - self.log_accuracy).exp()
        return rates.where(self.is_count, torch.nan)

    def _linearised(self, batch: Batch) -> Readings:
        """Gaussian readings that match each count's likelihood near the smoothed rate."""
        plain, seen = Readings.of(batch), batch.flat()[1]
        count, is_count = seen.raw_value.clamp(0, 1e12), self.is_count[plain.channel]
        centre, spread = self.centre[plain.channel], self.spread[plain.channel]
        known = self.slope[plain.channel] * self._covariate_at(batch, plain)

        def newton_step(log_rate: Tensor) -> Tensor:
            return log_rate + (count / log_rate.exp() - 1).clamp(max=4)

        def around(log_rate: Tensor) -> Readings:
            doubt = ((-log_rate).exp() + self.accuracy_doubt) / spread.square()
            value = ((newton_step(log_rate) - centre) / spread - known).where(is_count, plain.value)
            return plain._replace(value=value, doubt=doubt * is_count)

        log_rate = (count + 0.5).log()
        with torch.no_grad():
            for _ in range(REFINEMENTS):
                smooth = self.own.at_readings(batch, around(log_rate), left_out=False)
                smooth = centre + spread * (smooth + known)
                # A large count says much of its own accuracy, so the best place is nearer to it.
                share = self.accuracy_doubt / (self.accuracy_doubt + (-log_rate).exp())
                log_rate = smooth.lerp(newton_step(log_rate), share).clamp(-8, 28)
        return around(log_rate)

    def _covariate(self, batch: Batch, times: Tensor) -> Tensor | float:
        return (
            0.0 if self.covariate is None else batch.of_channel(self.covariate).interpolate(times)
        )

    def _covariate_at(self, batch: Batch, readings: Readings) -> Tensor | float:
        if self.covariate is None or not len(readings.time):
            return 0.0
        each = Batch(batch.store, batch.rows[readings.series]).of_channel(self.covariate)
        return each.interpolate(readings.time[:, None]).flatten()
