"""How densely each channel was observed: the sum over its times t of exp(-alpha (q - t)^2)."""

import math
from typing import final

import torch
from jaxtyping import Float
from torch import Tensor, nn

from itsframe import Batch, Component, Profile, Store
from itsframe_plugins.receptors import SqexpInterpOptions

KNOTS_PER_KERNEL = 16  # in a stretch of 1 / sqrt(alpha); the error is then 0.002 an observation
ALPHA_RANGE = 10.0
GAIN = 0.1  # the usual spread of the output: any more, and chance sampling is overfitted


@final
class Density(Component):
    """Observations are binned once, so the cost of a query does not grow with their number."""

    mean_count: Tensor
    count_variance: Tensor

    def __init__(self, options: SqexpInterpOptions, profile: Profile) -> None:
        super().__init__(options, profile)
        self.fixed = not options.learn_alpha
        sharpest = options.alpha * (ALPHA_RANGE if options.learn_alpha else 1)
        self.bins = math.ceil(KNOTS_PER_KERNEL * math.sqrt(sharpest))
        self.drift = nn.Parameter(torch.zeros(())) if options.learn_alpha else None
        self.register_buffer("mean_count", torch.tensor(profile.mean_counts), persistent=False)
        self.register_buffer("count_variance", torch.zeros(len(profile.channels)))

    @property
    def alpha(self) -> Tensor:
        drift = self.mean_count.new_zeros(()) if self.drift is None else self.drift
        return self.options.alpha * ALPHA_RANGE ** drift.tanh()

    def fit(self, train: Store, validation: Store | None) -> None:
        squares = ((b.count() - self.mean_count).square().sum(0) for b in Batch.split(train, 256))
        self.count_variance = sum(squares, torch.zeros_like(self.mean_count)) / len(train)

    def forward(
        self, batch: Batch, times: Float[Tensor, "batch queries"]
    ) -> Float[Tensor, "batch queries channels"]:
        """The density less that of an average series, against the spread that it usually has."""
        root = self.alpha.sqrt()
        area = math.sqrt(math.pi) / root
        on_timeline = ((root * times).erf() + (root * (1 - times)).erf()) / 2
        expected = (area * on_timeline)[..., None] * self.mean_count
        variance = self.mean_count * area / math.sqrt(2) + self.count_variance * area**2
        return (self.raw(batch, times) - expected) * (GAIN * variance.rsqrt())

    def raw(
        self, batch: Batch, times: Float[Tensor, "batch queries"]
    ) -> Float[Tensor, "batch queries channels"]:
        size = 2 * self.bins  # long enough that the convolution does not wrap around
        lag = torch.fft.fftfreq(size, 0.5, device=batch.device)
        kernel = torch.fft.rfft(torch.exp(-self.alpha * lag**2))
        curve = torch.fft.irfft(torch.fft.rfft(batch.table(self._binned), size) * kernel, size)
        knot, share = self._between_knots(times[:, None])
        knot = knot.expand(-1, curve.shape[1], -1)
        return torch.lerp(curve.gather(2, knot), curve.gather(2, knot + 1), share).transpose(1, 2)

    def _binned(self, batch: Batch) -> Float[Tensor, "batch channels knots"]:
        """Each observation, shared between the two knots around it."""
        segment, observations = batch.flat()
        knot, share = self._between_knots(observations.time)
        index = segment * (self.bins + 1) + knot
        counts = share.new_zeros(len(batch), len(self.profile.channels), self.bins + 1)
        for neighbour, weight in (index, 1 - share), (index + 1, share):
            # Unlike index_add_, this adds in a fixed order on a GPU.
            counts.view(-1).index_put_((neighbour,), weight, accumulate=True)
        return counts

    def _between_knots(self, times: Tensor) -> tuple[Tensor, Tensor]:
        place = times * self.bins
        knot = place.long().clamp(0, self.bins - 1)
        return knot, place - knot
