from collections.abc import Iterator
from typing import final

import torch
from torch import Tensor, nn

from itsframe import Batch, Glimpse, Losses, Model, Parts, Profile, Store
from itsframe_plugins.models import CatScanOptions
from itsframe_plugins.models.arrays import can_validate
from itsframe_plugins.overview.overview import Overview

SETTLED = 0.01  # an error rate that leaves the overview nothing to add
DOUBT = 6.0  # the log odds against the glimpses alone, before any validation series is seen


@final
class CatScan(Model):
    """A glimpse model, and a view of the whole series wherever the glimpses are not enough."""

    options: CatScanOptions
    share: Tensor

    def __init__(self, options: CatScanOptions, profile: Profile, parts: Parts) -> None:
        super().__init__(options, profile, parts)
        self.glimpse = Glimpse(options, profile, parts)
        self.overview = Overview(options, profile)
        self.register_buffer("share", torch.ones(()))

    def losses(self, batch: Batch) -> Iterator[Losses]:
        return self.glimpse.losses(batch)

    def forward(self, batch: Batch) -> Tensor:
        if not self.overview.is_fitted:
            return self.glimpse(batch)
        return torch.lerp(self.overview(batch), self.glimpse(batch), self.share)

    def end_training(self, train: Store, validation: Store | None) -> None:
        shares = torch.linspace(0, 1, 41, device=train.device)
        belief, given = -DOUBT * shares, self.options.share
        batches = list(Batch.split(validation, 64)) if can_validate(validation) else []
        known = [Batch(b.store, b.rows[b.labels < len(self.profile.classes)]) for b in batches]
        seen = [(batch, self.glimpse(batch)) for batch in known if len(batch)]
        if given == 1 or (given is None and seen and _is_settled(seen)):
            return
        self.overview.fit(train)
        for batch, logits in seen:
            blends = torch.lerp(self.overview(batch), logits, shares[:, None, None])
            belief += blends.log_softmax(2)[:, range(len(batch)), batch.labels].sum(1)
        self.share.fill_(belief.softmax(0) @ shares if given is None else given)


def _is_settled(seen: list[tuple[Batch, Tensor]]) -> bool:
    """By the mean of the classes' error rates, with one more error counted against it."""
    labels = torch.cat([batch.labels for batch, _ in seen])
    wrong = torch.cat([logits.argmax(1) for _, logits in seen]) != labels
    classes = nn.functional.one_hot(labels, seen[0][1].shape[1]).float()
    rates = (wrong.float() @ classes + 1 / classes.shape[1]) / classes.sum(0)
    return bool(rates.mean() <= SETTLED)
