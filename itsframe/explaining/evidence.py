"""The stretches of a series that a prediction rests on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch

from itsframe.architectures.glimpse import Glimpse
from itsframe.data.columns import Floats
from itsframe.data.recordings import Recordings
from itsframe.data.series import SeriesSet
from itsframe.nn.batch import Batch
from itsframe.training.classifier import Classifier

STRETCHES = 16
SERIES_AT_ONCE = 16


class Stretch(NamedTuple):
    """Times are in the series' own units."""

    moment: float | None
    """None unless it is a glimpse's window."""
    start: float
    end: float
    importance: float
    """How far the predicted class's probability falls without the stretch's observations."""
    state: int | None = None
    """Counted from 1, if it is a segment."""


@dataclass(frozen=True)
class Evidence:
    id: str
    label: str
    probability: float
    true_label: str | None
    start: float
    end: float
    observations: Recordings
    stretches: list[Stretch]


def gather(classifier: Classifier, series: SeriesSet) -> Iterator[Evidence]:
    for first in range(0, len(series), SERIES_AT_ONCE):
        some = series.take(slice(first, first + SERIES_AT_ONCE))
        probabilities = classifier.predict_proba(some)
        chosen = classifier.decision.choose(probabilities)
        for row, (moments, edges) in enumerate(_places(classifier, some)):
            one, probability = some.take(slice(row, row + 1)), probabilities[row, chosen[row]]
            flat = next(one.blocks())[1].recordings
            stretches = _segments(classifier, one, int(chosen[row]), probability)
            if stretches is None:
                without = classifier.predict_proba(_occluded(one, flat, edges))[:, chosen[row]]
                places = zip(moments, edges.tolist(), (probability - without).tolist(), strict=True)
                stretches = [Stretch(moment, a, b, fall) for moment, (a, b), fall in places]
            truth = None if one.labels is None else str(one.labels[0])
            label, span = classifier.profile.classes[chosen[row]], (one.start[0], one.end[0])
            yield Evidence(
                str(one.ids[0]), label, float(probability), truth, *span, flat, stretches
            )


@torch.no_grad()
def _segments(
    classifier: Classifier, one: SeriesSet, chosen: int, probability: float
) -> list[Stretch] | None:
    found = classifier.model.segments(next(Batch.split(classifier.store(one), 1)), chosen)
    if found is None:
        return None
    starts, states, logits = (part.cpu().numpy() for part in found)
    edges = one.start + np.r_[0, starts[1:], 1] * (one.end - one.start)
    falls = probability - classifier.decision.probabilities(logits.astype(float))[:, chosen]
    parts = zip(pairwise(edges.tolist()), falls.tolist(), states.tolist(), strict=True)
    return [Stretch(None, *ends, fall, state + 1) for ends, fall, state in parts]


def glimpse_of(classifier: Classifier) -> Glimpse | None:
    """The model, or the part of it, that takes glimpses."""
    parts = classifier.model.eval().modules()
    return next((part for part in parts if isinstance(part, Glimpse)), None)


@torch.no_grad()
def _places(
    classifier: Classifier, series: SeriesSet
) -> Iterator[tuple[list[float | None], Floats]]:
    """For each series: its glimpses' moments and windows, or else even stretches with no moment."""
    model, spans = glimpse_of(classifier), series.end - series.start
    if model is None:
        for start, end in zip(series.start, series.end, strict=True):
            yield (
                [None] * STRETCHES,
                np.array(list(pairwise(np.linspace(start, end, STRETCHES + 1)))),
            )
        return
    batch = next(Batch.split(classifier.store(series), len(series)))
    moments = model.roll(batch).moments.clamp(0, 1).T.cpu().double().numpy()
    windows = (moments[..., None] + np.array([-0.5, 0.5]) * model.receptor.width).clip(0, 1)
    for start, span, moment, window in zip(series.start, spans, moments, windows, strict=True):
        yield (start + span * moment).tolist(), start + span * window


def _occluded(one: SeriesSet, flat: Recordings, edges: Floats) -> SeriesSet:
    """A copy of the series for each stretch, with the same span but nothing inside the stretch."""
    copy, row = np.nonzero((flat.time < edges[:, :1]) | (flat.time > edges[:, 1:]))
    offsets = copy.searchsorted(np.arange(len(edges) + 1))
    copies = one.take(np.zeros(len(edges), np.int64))
    return replace(copies, recordings=flat.pick(row, offsets), recording=np.arange(len(edges)))
