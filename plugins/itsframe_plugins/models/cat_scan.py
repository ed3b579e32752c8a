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
        return torch.lerp(self._overall(batch), self.glimpse(batch), self.share)

    def end_training(self, train: Store, validation: Store | None) -> None:
        shares, given = torch.linspace(0, 1, 41, device=train.device), self.options.share
        if given == 1:
            return
        seen = [(self.glimpse(batch), batch.labels) for batch in _known(validation)]
        if given is None and seen and _is_settled(*map(torch.cat, zip(*seen, strict=True))):
            return
        self.overview.fit(train)
        belief = -DOUBT * shares
        for batch, (logits, labels) in zip(_known(validation), seen, strict=True):
            blends = torch.lerp(self._overall(batch), logits, shares[:, None, None])
            belief += blends.log_softmax(2)[:, range(len(batch)), labels].sum(1)
        self.share.fill_(belief.softmax(0) @ shares if given is None else given)

    def _overall(self, batch: Batch) -> Tensor:
        """As a table, so that the validation split's serves for calibration too."""
        return batch.table(self.overview.forward)


def _known(store: Store | None) -> Iterator[Batch]:
    """Its series of the classes that training had."""
    if can_validate(store):
        rows = torch.nonzero(store.labels < len(store.profile.classes))[:, 0]
        yield from (Batch(store, some) for some in rows.split(64))


def _is_settled(logits: Tensor, labels: Tensor) -> bool:
    """By the mean of the classes' error rates, with one more error counted against it."""
    classes = nn.functional.one_hot(labels, logits.shape[1]).float()
    errors = (logits.argmax(1) != labels).float() @ classes + 1 / logits.shape[1]
    return bool((errors / classes.sum(0)).mean() <= SETTLED)
