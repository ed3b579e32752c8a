from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import labelled, random_series
from itsframe import Profile, Recordings, SeriesSet, UsageError, stratified_split
from itsframe.data.counting import channel_totals, contents, most_times
from itsframe.data.profile import Scaling

small = st.integers(0, 2)
rows = st.lists(st.tuples(small, small, st.integers(-3, 3), st.none() | st.integers(-9, 9)))


@pytest.fixture(autouse=True, scope="module", params=[3, 2**17])
def block_size(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("itsframe.data.recordings.BLOCK", request.param)
        yield


def gather(observations):
    recording, channel, time, value = np.array(observations, float).reshape(-1, 4).T
    return Recordings.from_observations(
        3, "abc", recording=recording, channel=channel, time=time, value=value
    )


@given(rows)
def test_observations_are_sorted_and_repeats_are_averaged(observations):
    groups = defaultdict(list)
    for *place, value in observations:
        if value is not None:
            groups[tuple(place)].append(value)
    flat = gather(observations)
    found = list(zip(flat.owners(), flat.channel, flat.time, flat.value, strict=True))
    assert found == [(*place, np.mean(groups[place])) for place in sorted(groups)]


@given(rows, st.lists(st.tuples(small, st.integers(-4, 4), st.integers(0, 4)), min_size=1))
def test_counting_windows_and_their_observations(observations, windows):
    flat = gather(observations)
    recording, start, length = np.array(windows).T
    series = SeriesSet(flat, recording, start * 1.0, (start + length) * 1.0, start.astype(str))
    expected = [
        sum(r == owner and s <= time <= s + n for r, s, n in windows)
        for owner, time in zip(flat.owners(), flat.time, strict=True)
    ]
    assert channel_totals(series).tolist() == np.bincount(flat.channel, expected, 3).tolist()
    held = [
        flat.time[(flat.owners() == r) & (flat.time >= s) & (flat.time <= s + n)]
        for r, s, n in windows
    ]
    wanted = [
        (len(t), *((min(t), max(t)) if len(t) else (s, s)))
        for t, s in zip(held, start, strict=True)
    ]
    assert list(zip(*contents(series), strict=True)) == wanted
    assert most_times(series) == max(len(set(times)) for times in held)


def test_a_subset_shares_its_observations():
    series = random_series(10)
    subset = series.take(np.array([7, 2]))
    assert subset.recordings is series.recordings
    assert subset.static["age"].tolist() == series.static["age"][[7, 2]].tolist()


@pytest.mark.parametrize(
    ("channel", "message"),
    [
        (([0, 1], [1, np.inf]), "Series 0, channel 'x', has the value inf at time 1"),
        (([0, np.nan], [1, 2]), "at time nan"),
        ((np.array(["NaT"], "datetime64[s]"), [1]), "at time nan"),
        ((["noon"], [1]), "times of series 0 must be numbers"),
        (([0, 1, 2], [1, 2]), r"shape \(3,\) and values of shape \(2,\)"),
    ],
)
def test_bad_observations_are_named(channel, message):
    with pytest.raises(UsageError, match=message):
        SeriesSet.from_channels([{"x": channel}])


def test_columns_must_match_the_series():
    with pytest.raises(UsageError, match="1 series, but 2 of 'labels'"):
        SeriesSet.from_channels([{"x": ([0], [1])}], labels=["a", "b"])


def test_the_fingerprint_follows_the_contents():
    series = random_series(5)
    flat = series.recordings
    changed = [
        replace(series, recordings=replace(flat, value=flat.value + 1e-9)),
        replace(series, labels=series.labels[[1, 0, 2, 3, 4]]),
        replace(series, static={"age": series.static["age"] + 1}),
    ]
    assert series.fingerprint() == random_series(5).fingerprint()
    assert len({each.fingerprint() for each in [series, *changed]}) == 4


@given(st.lists(st.integers(1, 60), min_size=2, max_size=5), st.integers(0, 99))
def test_a_split_is_a_partition_that_trains_on_every_class(sizes, seed):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    series = SeriesSet.from_channels([{}] * len(labels), labels=labels)
    split = stratified_split(series, seed, validation=0.1, test=0.2)
    assert sorted(np.concatenate(split)) == list(range(len(labels)))
    assert set(labels[split.train]) == set(labels)
    tested = np.bincount(labels[split.test], minlength=len(sizes))
    assert np.abs(tested - 0.2 * np.array(sizes)).max() <= 1.5


def test_a_published_test_set_is_kept_whatever_the_seed():
    series, test = random_series(50), np.arange(40, 50)
    first, second = (stratified_split(series, s, validation=0.25, test=test) for s in (0, 1))
    assert first.test.tolist() == second.test.tolist() == test.tolist()
    assert len(first.validation) == 10
    assert first.fingerprint() != second.fingerprint()


def test_scaling_survives_a_wild_value():
    acidity = np.random.default_rng(0).normal(7.4, 0.07, 500)
    scaling = Scaling.fit([np.r_[acidity, 735.0]])
    assert scaling.apply(acidity, 0).std() == pytest.approx(1, abs=0.05)
    wild, wilder = scaling.apply(np.array([735.0, 1e30]), 0)
    assert 3 < wild < 15
    assert wild < wilder < 100


@pytest.mark.parametrize("values", [[0.1] * 7, [3.0], [0.0] * 999 + [1.0]])
def test_scaling_copes_with_little_spread(values):
    scaled = Scaling.fit([np.array(values)]).apply(np.array(values), 0)
    assert np.abs(scaled).max() < 10
    assert len(set(scaled)) == len(set(values))


def test_the_profile_sees_only_what_its_windows_cover():
    def profile(hidden):
        whole = labelled([{"x": (range(9), [1, 2, 3, hidden, hidden, 4, 5, 6, hidden])}] * 2)
        return Profile.fit(replace(whole, start=np.array([0.0, 5]), end=np.array([2.0, 7])))

    assert profile(0) == profile(1000)
    assert profile(0).mean_counts == (3,)
    assert profile(0).time_unit == 2


def test_one_class_or_no_observations_is_refused():
    with pytest.raises(UsageError, match="two classes"):
        Profile.fit(random_series(1))
    with pytest.raises(UsageError, match="no observations"):
        Profile.fit(labelled([{}, {}]))


def test_a_group_stays_in_one_split():
    series = replace(random_series(100), groups=(np.arange(100) // 5).astype(str))
    split = stratified_split(series, 0, validation=0.1, test=0.2)
    assert [len(rows) for rows in split] == [70, 10, 20]
    assert sum(len(set(series.groups[rows])) for rows in split) == 20


@pytest.mark.parametrize("unit", ["D", "s", "ns"])
def test_dates_become_seconds_and_masked_values_are_dropped(unit):
    times = np.array(["1970-01-02", "1970-01-03", "1970-01-04"], f"datetime64[{unit}]")
    flat = SeriesSet.from_channels(
        [{0: (times, np.ma.masked_equal([1, -999, 3], -999))}]
    ).recordings
    assert (flat.channels, flat.time.tolist()) == (("0",), [86400, 3 * 86400])


@pytest.mark.parametrize("labels", [["a", None], [1.0, np.nan], [["a"], ["b"]]])
def test_missing_or_nested_labels_are_refused(labels):
    with pytest.raises(UsageError, match="label"):
        SeriesSet.from_channels([{}, {}], labels=labels)
