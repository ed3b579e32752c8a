"""Leaks, the cap on channels, and memory."""

import gc
import weakref

import numpy as np
import pytest

import itsframe
from helpers import random_series, untrained
from itsframe import UsageError
from itsframe.harness.screening import Cases, explained
from tables import train, ward
from test_recordings import wearers

pytestmark = pytest.mark.usefixtures("unchecked_shapes")


def with_static(values):
    return [row | {"clue": values(int(row["id"]))} for row in ward(80)], {"static": "clue"}


def with_rows(value, only_ill=False):
    firsts = {row["id"]: row for row in ward(80) if row["label"] == "ill" or not only_ill}
    return ward(80) + [
        row | {"channel": "clue", "value": value(row)} for row in firsts.values()
    ], {}


LEAKS = {
    "a number": with_static(lambda n: n % 2 * 100 + n),
    "a category": with_static(lambda n: "abcd"[n % 4]),
    "being blank": with_static(lambda n: n if n % 2 else ""),
    "an event": with_rows(lambda row: "", only_ill=True),
    "a measurement's presence": with_rows(lambda row: row["value"], only_ill=True),
    "a copy as a channel": with_rows(lambda row: int(row["label"] == "ill")),
    "a flag in mid-record": (
        ward(80)
        + [
            row
            | {
                "channel": "clue",
                "time": 100 * int(row["id"]) + n,
                "value": int(n == 1 and row["label"] == "ill"),
            }
            for row in {row["id"]: row for row in ward(80)}.values()
            for n in range(3)
        ],
        {},
    ),
    "a finer code for a changing label": (
        [row | {"clue": row["label"] + 2 * (n % 5)} for n, row in enumerate(wearers(10))],
        {"window": "25rows"},
    ),
    "a copy in words": with_rows(lambda row: row["label"]),
    "a copy of a changing label": (
        [row | {"clue": 5 - row["label"]} for row in wearers()],
        {"window": "25rows", "stride": "3rows", "label_rule": "majority"},
    ),
}


@pytest.mark.parametrize(("rows", "options"), LEAKS.values(), ids=LEAKS)
def test_a_planted_leak_stops_the_run_until_it_is_ignored_or_allowed(rows, options):
    with pytest.raises(UsageError, match=r"looks like a leak.*--data\.ignore 'clue'"):
        train(rows, data=options)
    for way in "ignore", "allow":
        profile = train(rows, data=options | {way: "clue"}, epochs=1).classifier.profile
        inputs = " ".join([*profile.channels, *profile.static, *profile.categories])
        assert ("clue" in inputs) == (way == "allow")


def test_a_strong_measurement_is_only_reported():
    rows, _ = with_rows(lambda row: row["value"] + 1000 * (row["label"] == "ill"))
    assert "A strong signal: the last value of 'clue'" in "".join(train(rows).result["notes"])


def test_only_the_training_split_is_screened():
    rows = [row | {"split": "train" if row["id"] < "020" else "test"} for row in ward(200)]
    rows = [row | {"clue": row["label"] if row["split"] == "test" else "well"} for row in rows]
    assert train(rows, data={"static": "clue"}).result["series"]["test"] == 180


@pytest.mark.parametrize("size", [6, 12, 40])
def test_chance_alone_stops_no_run(size):
    generator, cases = np.random.default_rng(0), Cases(np.arange(size) % 2, size)
    noise = [generator.normal(size=size) for _ in range(200)] + [np.arange(size).astype(str)]
    assert not any(explained(values, cases, len(noise))[1] for values in noise)


def test_many_windows_of_few_people_are_little_evidence():
    person = np.arange(4).repeat(500)
    assert explained(person % 2 * 1.0, Cases(person % 2, 2000), 10) == (pytest.approx(1), True)
    assert explained(person % 2 * 1.0, Cases(person % 2, 4), 10) == (pytest.approx(1), False)
    rows = [row | dict.fromkeys(["label", "clue"], int(row["id"][1]) % 2) for row in wearers(8)]
    assert "from chance: clue" in "".join(train(rows, data={"window": "10min"}).result["notes"])


def test_the_trivial_model_shows_when_length_gives_the_label_away():
    rows = [row for row in ward(100) if row["label"] == "well" or row["time"] % 100 < 24]
    whole, cut = (
        train(rows, data=data).result["trivial"]["length_and_span"]
        for data in ({}, {"until": "12units"})
    )
    assert whole["auroc"] > 0.95
    assert cut["auroc"] < 0.75


def test_the_commonest_channels_are_kept():
    rows = ward() + [row | {"channel": f"code{row['id']}"} for row in ward()[::9]]
    run = train(rows, max_channels=2)
    assert run.classifier.profile.channels == ("hr", "temp")
    assert "Kept the 2 commonest channels (--max-channels). Left out 26," in "".join(
        run.result["notes"]
    )
    again = run.classifier.read("ward.csv")
    chosen = again[np.isin(again.ids, run.test.ids)]
    np.testing.assert_allclose(*map(run.classifier.predict_proba, (chosen, run.test)), atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"receptor": {"points": 1000, "hidden": 8192}}, r"1\.8 for the weights"),
        ({"model": {"plugin": "ipn", "grid": 20_000}}, r"[1-9]\.\d for a batch"),
        (
            {"model": {"plugin": "ipn", "grid": 20_000}, "truncation": 10_000},
            r"[1-9]\.\d for a batch",
        ),
    ],
)
def test_a_run_that_cannot_fit_is_refused_with_what_would_help(monkeypatch, settings, cause):
    monkeypatch.setattr("itsframe.harness.memory.available", lambda device: 10**9)
    with pytest.raises(UsageError, match=rf"{cause}.*1\.0 GB is free\. Lower --max-channels"):
        train(**settings)


def test_the_estimate_does_not_keep_the_model_alive():
    classifier, store = untrained(random_series(8))
    weights = [weakref.ref(weight) for weight in classifier.model.parameters()]
    del classifier, store
    gc.collect()
    assert {weight() for weight in weights} == {None}


def test_one_long_series_does_not_inflate_the_rest():
    short = [{"x": (np.arange(5), np.ones(5))}] * 999
    series = itsframe.SeriesSet.from_channels(
        [*short, {"x": (np.arange(10**6), np.ones(10**6))}], labels=np.arange(1000) % 2
    )
    model = itsframe.ITSClassifier(epochs=1, data={"validation_share": 0}).fit(series)
    store = model.classifier_.store(series)
    model.classifier_.model(next(itsframe.Batch.split(store, 1000)))
    assert len(store.keys) == 10**6 + 999 * 5 + 2
    assert sum(table.nbytes for table in store.tables.values()) < 10**7
