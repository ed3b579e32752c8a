"""Components with one fault each, and the check that must find it."""

from dataclasses import replace

import numpy as np
import torch

import itsframe
from helpers import random_series

FAULTS = {}


def caught_by(check):
    def note(component):
        FAULTS[component] = check
        return component

    return note


class Sound(itsframe.Receptor):
    def __init__(self, options, profile, imputer):
        super().__init__(options, profile, imputer)
        self.size, self.width = 8, 1.0
        self.layer = torch.nn.Linear(len(profile.channels), self.size)

    def forward(self, batch, moment):
        return self.layer(self.pool(batch, batch.padded()))

    def pool(self, batch, seen):
        return seen.value.sum(-1) / seen.mask.sum(-1).clamp(min=1)


@caught_by("shapes")
class WrongSize(Sound):
    def forward(self, batch, moment):
        return super().forward(batch, moment)[:, 1:]


@caught_by("shapes")
class Squeezes(Sound):
    def forward(self, batch, moment):
        return super().forward(batch, moment).squeeze()


@caught_by("gradients")
class Detached(Sound):
    def forward(self, batch, moment):
        return super().forward(batch, moment).detach()


@caught_by("gradients")
class RootOfZero(Sound):
    def forward(self, batch, moment):
        output = super().forward(batch, moment)
        return output + (output * 0).sqrt()


@caught_by("determinism")
class AlwaysDrops(Sound):
    def pool(self, batch, seen):
        return torch.nn.functional.dropout(super().pool(batch, seen))


@caught_by("batch_mates")
class CentresOnTheBatch(Sound):
    def pool(self, batch, seen):
        return super().pool(batch, seen) - super().pool(batch, seen).mean(dim=0)


@caught_by("padding")
class AveragesPadding(Sound):
    def pool(self, batch, seen):
        return seen.value.mean(-1)


@caught_by("time_shift")
class ReadsTheClock(Sound):
    def pool(self, batch, seen):
        start = torch.tensor(batch.store.series.start, device=batch.device).float()[batch.rows]
        return super().pool(batch, seen) + start[:, None].log1p()


@caught_by("empty_channel")
class DividesByCount(Sound):
    def pool(self, batch, seen):
        return seen.value.sum(-1) / seen.mask.sum(-1)


@caught_by("single_observation")
class DividesByGaps(Sound):
    def pool(self, batch, seen):
        return seen.value.sum(-1) / (seen.mask.sum(-1) - 1)


@caught_by("device")
class ForgetsTheDevice(Sound):
    def pool(self, batch, seen):
        return super().pool(batch, seen) * torch.ones(batch.channels)


@caught_by("device")
class KeepsAPlainTensor(Sound):
    def __init__(self, options, profile, imputer):
        super().__init__(options, profile, imputer)
        self.gain = torch.ones(len(profile.channels))

    def pool(self, batch, seen):
        return super().pool(batch, seen) * self.gain


@caught_by("save_and_load")
class ForgetsWhatItFitted(Sound):
    offset = 0.0

    def fit(self, train, validation):
        self.offset = 1 / len(train)

    def pool(self, batch, seen):
        return super().pool(batch, seen) + self.offset


@caught_by("short_fit")
class Blind(Sound):
    def pool(self, batch, seen):
        return super().pool(batch, seen) * 0


class MovesItsTensors(Sound):
    """No fault: each of these uses of a CPU tensor works on a GPU."""

    def pool(self, batch, seen):
        moved = torch.ones(batch.channels).to(batch.device) * torch.tensor(1.0)
        return super().pool(batch, seen)[:, torch.arange(batch.channels)] * moved


class Sums(itsframe.Transition):
    def __init__(self, options, profile, input_size):
        super().__init__(options, profile, input_size)
        self.size = input_size

    def initial(self, batch):
        return torch.zeros(len(batch), self.size, device=batch.device)

    def forward(self, state, step):
        return state + step.features / 10


@caught_by("scan")
class ScansDifferently(Sums):
    def scan(self, state, features, timeline):
        return 2 * super().scan(state, features, timeline)


@caught_by("padding")
class ScansThePadding(Sums):
    def scan(self, state, features, timeline):
        return state + (features + 1).sum(dim=1) / 10


@caught_by("determinism")
class Wanders(itsframe.Policy):
    def forward(self, batch, glimpse, state, context):
        return torch.rand(len(batch), device=batch.device)


@caught_by("shapes")
class ChannelsFirst(itsframe.Imputer):
    size = 2

    def forward(self, batch, times):
        return batch.interpolate(times).transpose(1, 2)


@caught_by("shapes")
class TwoClasses(itsframe.Discriminator):
    def forward(self, features):
        return features[:, :2]


class Stays(itsframe.Dataset):
    def read(self):
        return random_series(40)


@caught_by("series")
class SameIds(Stays):
    def read(self):
        return replace(super().read(), ids=np.full(40, "x"))


@caught_by("determinism")
class Unseeded(Stays):
    def read(self):
        return random_series(40, seed=None)


@caught_by("split")
class SplitsAGroup(Stays):
    def read(self):
        return replace(super().read(), groups=np.full(40, "one"))

    def split(self, series, seed):
        return itsframe.Split(*np.split(np.arange(40), [20, 30]))


@caught_by("short_fit")
class TrainsOnOneClass(Stays):
    def split(self, series, seed):
        return itsframe.Split(np.arange(0, 40, 2), np.arange(0), np.arange(1, 40, 2))
