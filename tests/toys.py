"""Components as a stranger would write them, for the tests to register."""

import torch
from torch import nn

import itsframe
from helpers import random_series


class WindowMean(itsframe.Receptor):
    def __init__(self, options, profile, imputer):
        super().__init__(options, profile, imputer)
        self.size, self.width = len(profile.channels), 0.3

    def forward(self, batch, moment):
        seen = batch.padded(moment - self.width / 2, moment + self.width / 2, length=8)
        return seen.value.sum(-1) / seen.mask.sum(-1).clamp(min=1)


class TwoUpdates(itsframe.Policy):
    """Surveys the batch, and replays its moments for a second step."""

    context_size = 1

    def survey(self, batch):
        return batch.count().float().mean(dim=1, keepdim=True)

    def forward(self, batch, glimpse, state, context):
        return torch.full((len(batch),), glimpse / 3, device=batch.device)

    def losses(self, batch, roll):
        first = roll(batch)
        yield {"first": first.cross_entropy}
        yield {"replay": roll(batch, first.moments).cross_entropy}


class LearnedImputer(itsframe.Imputer):
    """Fits state, adds a loss term, and counts the trainer's calls."""

    size = 2

    def __init__(self, options, profile):
        super().__init__(options, profile)
        self.mix = nn.Linear(len(profile.channels), self.size)
        self.register_buffer("trained_on", torch.zeros(()))
        self.steps = self.epochs = 0

    def fit(self, train, validation):
        self.trained_on.fill_(len(train))

    def forward(self, batch, times):
        return self.mix(batch.interpolate(times))

    def extra_losses(self, batch):
        return {"size": self.mix.weight.square().sum()}

    def end_step(self):
        self.steps += 1

    def end_epoch(self):
        self.epochs += 1


class Poisoned(LearnedImputer):
    def extra_losses(self, batch):
        return {"poison": self.mix.weight.sum() * (float("nan") if self.steps == 2 else 0)}


class Prior(itsframe.Model):
    """No parameters: it predicts the training split's class shares."""

    def __init__(self, options, profile, parts):
        super().__init__(options, profile, parts)
        self.register_buffer("counts", torch.empty(0))

    def fit(self, train, validation):
        print("a plugin that prints")
        self.counts = train.labels.bincount().float()

    def forward(self, batch):
        return self.counts.log().expand(len(batch), -1)


class Given(itsframe.Dataset):
    """Rows 0 to 29 train, 30 to 39 validate, and the rest test."""

    series = random_series(50)

    def read(self):
        return self.series

    def split(self, series, seed):
        rows = torch.arange(len(series)).numpy()
        return itsframe.Split(rows[:30], rows[30:40], rows[40:])


def record(kind, component, **details):
    return itsframe.Record(kind, "toy", "A toy.", f"toys:{component.__name__}", **details)
