"""Windows and cut-offs, and that nothing from beyond them reaches a prediction."""

import json
import os
import tracemalloc
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import itsframe
from itsframe import Track, UsageError, Windowing
from itsframe.config import resolve
from itsframe.harness.sourcing import source
from tables import found, parse, read, save, train, ward, write


def wearers(people=5, minutes=120):
    """A row a minute. The label changes every 10, and shows in x."""
    generator = np.random.default_rng(0)
    return [
        {
            "id": f"p{person}",
            "time": f"2024-01-01 {m // 60:02}:{m % 60:02}",
            "x": round(generator.normal(2 * (m // 10 % 2)), 3),
            "label": m // 10 % 2,
        }
        for person in range(people)
        for m in range(minutes)
    ]


@given(
    st.dictionaries(st.integers(0, 30), st.none() | st.integers(0, 2), min_size=1),
    *[st.tuples(st.integers(1, 6), st.booleans())] * 2,
    st.none() | st.tuples(st.integers(1, 6), st.booleans()),
    st.sampled_from(["last", "majority", "any"]),
)
def test_windows_follow_their_definition(labelled, window, stride, horizon, rule):
    times = sorted(labelled)
    known = [t for t in times if labelled[t] is not None]
    track = Track(
        np.zeros(len(known), int),
        np.array(known, float),
        np.array([labelled[t] for t in known], int),
    )
    lengths = (pair and f"{pair[0]}{'rows' * pair[1]}" for pair in (window, stride, horizon))
    cut = Windowing(*lengths, rule).cut([np.array(times, float)], track)

    first = ([*times, *[99] * 6][window[0] - 1]) if window[1] else times[0] + window[0]
    ends = (
        [t for t in times if t >= first][:: stride[0]]
        if stride[1]
        else range(first, times[-1] + 1, stride[0])
    )
    wanted = []
    for end in ends:
        start = [t for t in times if t <= end][-window[0]] if window[1] else end - window[0]
        reach = end
        if horizon:
            reach = (
                [*(t for t in times if t > end), *[99] * 6][horizon[0] - 1]
                if horizon[1]
                else end + horizon[0]
            )
        seen = [labelled[t] for t in known if (end < t if horizon else start <= t) and t <= reach]
        label = seen[-1] if seen else -1
        if rule == "majority" and seen:
            label = max(sorted(set(seen)), key=lambda name: (Counter(seen)[name], name == seen[-1]))
        label = -1 if reach > times[-1] else label
        wanted.append((start, end, 1 if rule == "any" and 1 in seen else label))
    assert list(zip(cut.start, cut.end, cut.label, strict=True)) == wanted


def test_a_blank_label_is_unknown_and_never_negative():
    text = "t,x,label\n0,1,no\n1,1,\n2,1,\n3,1,\n4,1,yes\n5,1,no\n"
    assert read(text, window="2rows", label_rule="any")[0].labels.tolist() == ["no", "", "yes"]


def test_labels_in_time_can_come_from_a_second_table():
    labels = write("id,time,label\na,1,rest\na,3.5,run\n", "labels.csv")
    text = "id,time,x\n" + "".join(f"a,{t},1\n" for t in range(7))
    assert read(text, labels=labels, window=2)[0].labels.tolist() == ["rest", "run", ""]


def split_of(rows, **options):
    series, split, *_ = source(
        resolve({"data": {"path": save(rows), "window": "10min", "stride": "1row", **options}})
    )
    return [series.take(part) for part in split]


def test_a_recordings_windows_stay_in_one_split():
    assert sorted(len(set(part.ids)) for part in split_of(wearers())) == [1, 1, 3]


@pytest.mark.parametrize(("people", "options"), [(5, {"split": "time"}), (1, {})])
def test_a_split_in_time_drops_what_crosses_a_border(people, options):
    train, validation, test = split_of(wearers(people, 240), horizon="5min", **options)
    assert train.end.max() + 300 < validation.start.min()
    assert validation.end.max() + 300 < test.start.min()


def test_the_stride_alone_can_be_changed_in_prediction():
    classifier = train(wearers(), data={"window": "10min"}).classifier
    new = save(wearers(1))
    assert len(classifier.predict(new, stride="2min")) > 3 * len(classifier.predict(new))


def test_a_group_can_come_from_the_files_name():
    for name in "ann_1", "ann_2", "bo_1":
        write("time,x,label\n0,1,a\n", f"files/{name}.csv")
    assert read("files", group_pattern="(.*)_")[0].groups.tolist() == ["ann", "ann", "bo"]


@pytest.mark.parametrize("model", ["cat", "gru_d"])
def test_a_timeline_is_predicted_from_the_past_alone(cli, model):
    rows = [row | {"weight": ""} for row in wearers()]
    rows[0]["weight"], rows[120]["weight"], rows[240]["weight"] = 60, 70, 80
    train(
        rows, data={"window": "10min", "stride": "5min", "static": "weight"}, model=model, out="run"
    )
    new = [row | {"weight": ""} for n, row in enumerate(wearers(1)) if not 25 <= n <= 40]
    changed = [
        row | {"x": 50, "weight": 200, "time": row["time"] + ":30"} if n > 45 else row
        for n, row in enumerate(new)
    ]
    before, after, short = (
        parse(cli(f"predict run {save(each, 'new.csv')}").out) for each in (new, changed, new[:46])
    )
    assert list(before[0]) == ["id", "time", "label", "p_0", "p_1", "few_observations"]
    assert [row["time"][11:] for row in before[:2]] == ["00:10:00", "00:15:00"]
    assert [row["time"][14:16] for row in before if row["few_observations"] == "True"] == [
        "35",
        "40",
    ]
    old, now, alone = ([float(row["p_1"]) for row in each] for each in (before, after, short))
    assert now[:11] == pytest.approx(old[:11], abs=1e-6) == alone
    assert now[11] != pytest.approx(old[11], abs=1e-4)


def test_fixed_cut_offs_apply_before_spans_are_measured():
    text = "id,time,x\na,01:00,1\na,02:00,2\na,05:00,3\na,09:00,4\n"
    series, _ = read(text, since="01:30", until="7h")
    assert (series.start[0], series.end[0]) == (2 * 3600, 5 * 3600)
    assert found("time,x\n1,1\n2,2\n3,3\n", until=2) == {"data": {"x": [(1, 1), (2, 2)]}}
    assert list(found("time,x\n2024-01-01,1\n2024-01-03,1\n", until="2024-01-02")["data"]["x"]) == [
        (1704067200, 1)
    ]


def test_nothing_after_a_cut_off_changes_the_model_or_a_prediction(cli):
    rows = [{key: value for key, value in row.items() if key != "label"} for row in ward()]
    labels = save(
        [{"id": f"{n:03}", "onset": 100 * n + 30, "label": n % 2} for n in range(40)], "labels.csv"
    )
    changed = [
        row | {"value": "dead", "channel": "note", "time": row["time"] + 5}
        if row["time"] % 100 > 30
        else row
        for row in rows
    ]
    outputs = []
    for name, each in ("first", rows), ("second", changed):
        train(each, data={"until": "onset", "labels": labels}, out=name)
        outputs.append(cli(f"predict {name} ward.csv --labels labels.csv").out)
    assert outputs[0] == outputs[1]
    assert parse(outputs[0])[1]["time"] == "130"
    assert "nothing is cut off" in cli("predict first ward.csv").err


def test_a_receptors_width_can_be_a_real_time():
    data = {"window": "20min", "stride": "5min"}
    train(wearers(), data=data, receptor={"width": "5min"}, out="run")
    assert itsframe.load("run").model.receptor.width == 0.25
    with pytest.raises(UsageError, match="1h is 3 of a usual series' span"):
        train(wearers(), data=data, receptor={"width": "1h"})


def test_windows_at_stride_1_take_less_memory_than_their_recordings():
    steps = np.arange(100_000)
    frame = {
        "id": ["a long name of a person"] * len(steps),
        "time": steps,
        "label": steps // 999 % 2,
    }
    frame |= {axis: np.sin(steps) for axis in "xyz"}
    read({name: column[:1000] for name, column in frame.items()}, window=200)  # imports
    tracemalloc.start()
    series, _ = read(frame, window="200rows", stride="1row")
    held, flat = tracemalloc.get_traced_memory()[0], series.recordings
    tracemalloc.stop()
    assert len(series) == len(steps) - 199
    assert held < 2 * (flat.time.nbytes + flat.value.nbytes + flat.channel.nbytes)


def test_too_many_windows_are_refused():
    with pytest.raises(UsageError, match="limit of 20,000,000"):
        read("time,x\n0,1\n1e8,1\n", window=1)


def test_extrasensory_trains_as_plain_files_with_people_held_out(cli, real_data):
    folder = Path(os.environ["ITSFRAME_DATA"], "extrasensory")
    flags = "--data.label label:SITTING --data.window 30min --data.include raw_acc:3d:*"
    result = json.loads(cli(f"run --data {folder} {flags} --epochs 3 --out run --json").out)
    assert result["metrics"]["validation"]["auroc"] > 0.5
    (person,) = {row["id"] for row in parse(Path("run/predictions.csv").read_text())}
    timeline = parse(cli(f"predict run {folder / person}.csv.gz").out)
    assert len(timeline) >= result["series"]["test"]
    assert {float(b["time"]) - float(a["time"]) for a, b in pairwise(timeline)} == {1800}


def test_a_cut_off_needs_a_zone_if_the_data_has_one():
    text = "time,x\n2024-01-01 10:00+09:00,1\n2024-01-01 20:00+09:00,2\n"
    assert len(found(text, until="2024-01-01 12:00+09:00")["data"]["x"]) == 1
    with pytest.raises(UsageError, match="has no zone"):
        read(text, until="2024-01-01 12:00")


def test_a_covariate_among_timed_labels_is_unknown_until_its_time():
    labels = write("id,time,label,dx\na,2,0,\na,5,1,sepsis\n", "labels.csv")
    text = "id,time,x\n" + "".join(f"a,{t},1\n" for t in range(7))
    static = read(text, labels=labels, window=2, static="dx")[0].static
    assert static["dx"].tolist() == ["", "", "sepsis"]
