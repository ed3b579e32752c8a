"""The parts of cat_scan that find and read a short signal, and the data that tests them."""

import numpy as np
import pytest
import torch

import itsframe
from helpers import labelled, observed, random_series, untrained, whole_batch
from itsframe import Batch, Options, Step, UsageError
from itsframe.config import resolve
from itsframe_plugins import chunks
from itsframe_plugins.datasets import NeedlesOptions
from itsframe_plugins.datasets.needles import Haystack, Needles
from itsframe_plugins.policies.motifs import Motifs
from itsframe_plugins.policies.places import POINT_SIZE
from itsframe_plugins.policies.scan import _lateness
from itsframe_plugins.transitions.strongest import Strongest

KINDS = "shape", "burst", "channel", "order"


def top_ranked_on_signal(run):
    explained = itsframe.explain(run.classifier, run.test.take(slice(16)))
    moment = np.array([one.stretches[0].moment for one in explained.evidence])
    notes = {name: column[:16] for name, column in run.test.notes.items()}
    return ((moment >= notes["signal_start"]) & (moment <= notes["signal_end"])).mean()


def test_totals_equal_a_count_and_a_sum_by_hand():
    batch = whole_batch(random_series(5))
    edges = (torch.rand(5, 3, 6, generator=torch.manual_seed(0)) * 1.4 - 0.2).sort().values
    channel = torch.tensor([[2, 0, 0]])
    counts, sums = batch.totals(channel, edges)
    for row, n in np.ndindex(5, 3):
        times, values = observed(batch, row, batch.store.profile.channels[channel[0, n]])
        np.testing.assert_array_equal(counts[row, n], np.histogram(times, edges[row, n])[0])
        expected = np.histogram(times, edges[row, n], weights=values)[0]
        np.testing.assert_allclose(sums[row, n], expected, atol=1e-4)


def test_chunks_keep_the_order_and_the_bound(monkeypatch):
    monkeypatch.setattr(chunks, "MOST_CELLS", 100)
    batch, sizes = whole_batch(random_series(6)), []
    cells = torch.tensor([10, 500, 40, 10, 45, 10])

    def rows(part):
        sizes.append(len(part))
        return part.rows

    assert chunks.in_chunks(batch, rows, cells).tolist() == list(range(6))
    assert sizes == [1, 2, 3]


def test_lateness_is_the_weight_before_less_the_weight_after():
    time, weight = torch.rand(2, 4, 9, generator=torch.manual_seed(0))
    weight = weight.softmax(1)
    literal = ((time[:, :, None] - time[:, None]).sign() * weight[:, None]).sum(2) / 2
    torch.testing.assert_close(_lateness(time, weight), literal)


def test_strongest_is_a_soft_maximum_with_its_side_and_time():
    features, time = torch.randn(5, 2, 3) * 3, torch.rand(5, 2)
    batch = whole_batch(random_series(2))
    transition = Strongest(Options(), batch.store.profile, 3)
    state = transition.initial(batch)
    for row, moment in zip(features, time, strict=True):
        state = transition(state, Step(row, moment, pytest.fail))
    weight = features.softmax(0)
    parts = [(weight * each[..., None]).sum(0) for each in ((time - time[0]).sign(), 2 * time - 1)]
    torch.testing.assert_close(
        transition.read(state), torch.cat([features.logsumexp(0), *parts], 1)
    )


def test_a_motif_is_kept_only_if_it_tells_the_class():
    torch.manual_seed(0)
    points, labels, motifs = torch.randn(200, 20, POINT_SIZE), torch.arange(200) % 2, Motifs()
    motifs.fit(points, labels)
    assert not len(motifs.centres)
    motifs.fit(points, torch.arange(200) // 3)
    assert not len(motifs.centres)
    points[1::2, 7] = 0.5 + 0.05 * torch.randn(100, POINT_SIZE)
    motifs.fit(points, labels)
    assert (motifs(points)[1::2].argmax(1) == 7).all()
    assert motifs(points)[::2].amax(1).median() < 0.1


@pytest.mark.parametrize("event", ["swing", "on a drift", "flat", "burst", "gap"])
def test_the_shortlist_holds_an_event_in_a_long_series(event):
    generator = np.random.default_rng(0)
    time, value = np.sort(generator.random((2, 20_000))), generator.normal(size=(2, 20_000))
    inside = slice(7000, 7030)
    if event in ("swing", "on a drift"):
        value[:, inside] += 3 * np.sin(np.linspace(0, 2 * np.pi, 30))
        value += 40 * np.sin(9 * time) * (event == "on a drift")
    elif event == "flat":
        value[:, inside] *= 0.02
    else:
        gaps = np.diff(time, prepend=0)
        gaps[:, inside] *= 0.1 if event == "burst" else 8
        time = gaps.cumsum(1)
    series = labelled([{"x": pair} for pair in zip(time, value, strict=True)])
    classifier, store = untrained(series, model="cat_scan")
    places = classifier.model.glimpse.policy.places(Batch(store, torch.arange(2)))[..., 0].numpy()
    start, end = (((time[:, n] - time[:, 0]) / np.ptp(time, axis=1))[:, None] for n in (7000, 7029))
    # By chance, each series would have less than one there.
    assert (((places >= start) & (places <= end)).sum(1) >= 8).all()


def test_a_narrow_signal_is_found_and_the_overview_is_then_skipped():
    dataset = {"series": 1500, "length": 200, "signal_width": 0.03}
    run = itsframe.run(model="cat_scan", dataset=dataset, progress=False, device="cpu")
    assert run.result["metrics"]["test"]["accuracy"] > 0.98
    assert top_ranked_on_signal(run) > 0.9
    assert not run.classifier.model.overview.is_fitted
    assert run.history[-1]["validation_brier"] < 0.004 < run.history[0]["validation_brier"]


def test_the_order_of_two_events_is_learned():
    dataset = {"plugin": "needles", "kind": "order", "series": 700, "length": 200, "strength": 3}
    model = {"plugin": "cat_scan", "share": 1}
    run = itsframe.run(model=model, dataset=dataset, epochs=12, progress=False, device="cpu")
    assert run.result["metrics"]["test"]["accuracy"] > 0.93


@pytest.mark.parametrize("kind", KINDS)
def test_an_oracle_that_knows_the_place_solves_each_kind(kind):
    options = NeedlesOptions(kind=kind, series=300, length=1000)
    haystack = Haystack(options)
    start = getattr(haystack, kind)()[0]
    if kind == "burst":  # a series without one is examined at another's place
        start = np.repeat(start[1::2], 2)
    phase = (haystack.time - start[:, None, None]) / haystack.duration
    inside = (phase >= 0) & (phase <= 1)
    if kind == "burst":
        guesses = inside.sum(2) > options.width / 1.5
    else:
        waves = haystack.waves(phase) * inside[..., None]
        guesses = (waves * haystack.value[..., None] - waves**2 / 2).sum(2).argmax(2)
    right = np.sort((guesses == haystack.classes[:, None]).mean(0))
    assert right[-1] >= 0.99
    assert (right[:-1] < 0.62).all()  # no other channel tells


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_but_the_event_tells_the_class(kind):
    series = Needles(NeedlesOptions(kind=kind, series=400, length=500)).read()
    time, value = (getattr(series.recordings, name).reshape(400, -1) for name in ("time", "value"))
    for summary in value.mean(1), value.std(1), time.mean(1), series.end - series.start:
        assert abs(np.corrcoef(summary, series.labels == "b")[0, 1]) < 0.17


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"dataset": {"plugin": "needles", "kind": "channel", "length": 400}}, "at least 480"),
        (
            {"model": {"plugin": "cat_scan", "trees": False, "shapes": False, "outline": False}},
            "set share to 1",
        ),
    ],
)
def test_options_that_cannot_work_are_refused(settings, message):
    with pytest.raises(UsageError, match=message):
        resolve(settings)
