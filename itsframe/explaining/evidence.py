"""The stretches of a series that a prediction rests on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch

from itsframe.architectures.glimpse import Glimpse
from itsframe.data.columns import Floats, Indices
from itsframe.data.recordings import Recordings
from itsframe.data.series import SeriesSet
from itsframe.nn.batch import Batch
from itsframe.nn.model import Model
from itsframe.training.classifier import Classifier

STRETCHES = 16
MOST_SERIES, OBSERVATIONS_AT_ONCE = 256, 2**15  # each is copied for every stretch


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
    usual = sum(classifier.profile.mean_counts) + 1
    size = int(np.clip(OBSERVATIONS_AT_ONCE // usual, 1, MOST_SERIES))
    for first in range(0, len(series), size):
        yield from _gather(classifier, series.take(slice(first, first + size)))


def _gather(classifier: Classifier, series: SeriesSet) -> Iterator[Evidence]:
    probabilities = classifier.predict_proba(series)
    chosen, rows = classifier.decision.choose(probabilities), np.arange(len(series))
    singles = [series.take(slice(row, row + 1)) for row in rows]
    flats = [next(one.blocks())[1].recordings for one in singles]
    chances = probabilities[rows, chosen].tolist()
    found: list[list[Stretch] | None] = [None] * len(series)
    if type(classifier.model).segments is not Model.segments:
        found = list(map(partial(_segments, classifier), singles, chosen.tolist(), chances))
    if None in found:
        occluded = _by_occlusion(classifier, series, flats, chosen, chances)
        found = [ours or theirs for ours, theirs in zip(found, occluded, strict=True)]
    for row, one in enumerate(singles):
        truth = None if one.labels is None else str(one.labels[0])
        label, span = classifier.profile.classes[chosen[row]], (one.start[0], one.end[0])
        yield Evidence(
            str(one.ids[0]), label, chances[row], truth, *span, flats[row], found[row] or []
        )


def _by_occlusion(
    classifier: Classifier,
    series: SeriesSet,
    flats: list[Recordings],
    chosen: Indices,
    chances: list[float],
) -> Iterator[list[Stretch]]:
    """Each series is copied for each stretch, with the same span but nothing inside the stretch."""
    moments, edges = zip(*_places(classifier, series), strict=True)
    owner = np.arange(len(series)).repeat(len(edges[0]))
    copies = replace(
        series.take(owner),
        recordings=Recordings.joined(list(map(_without_each, flats, edges))),
        recording=np.arange(len(owner)),
    )
    without = classifier.predict_proba(copies)[copies.recording, chosen[owner]]
    falls = np.array(chances)[:, None] - without.reshape(len(series), -1)
    for at, ends, fall in zip(moments, edges, falls.tolist(), strict=True):
        yield list(map(Stretch, at, *ends.T.tolist(), fall))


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


def _without_each(flat: Recordings, edges: Floats) -> Recordings:
    copy, row = np.nonzero((flat.time < edges[:, :1]) | (flat.time > edges[:, 1:]))
    return flat.pick(row, copy.searchsorted(np.arange(len(edges) + 1)))
