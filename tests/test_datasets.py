"""Each protocol, on small files in the publishers' formats and on the real ones."""

import gzip
import io
import tarfile
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

import itsframe
from helpers import whole_batch
from itsframe import UsageError
from itsframe.config import resolve


def load(plugin, seed=0, **options):
    dataset = resolve({"dataset": {"plugin": plugin, **options}}).choices["dataset"].build()
    series = dataset.read()
    return series, dataset.split(series, seed)


def place(folder, name):
    Path("data", folder).mkdir(parents=True, exist_ok=True)
    return Path("data", folder, name)


def sizes(split):
    return [len(rows) for rows in split]


def test_mpi_hides_three_points_in_noise():
    series, split = load("mpi", signal_width=0.04)
    assert sizes(split) == [3500, 500, 1000]
    assert (series.labels[split.test] == "M").sum() == 500
    time, value = (c.reshape(5000, 500) for c in (series.recordings.time, series.recordings.value))
    start = series.notes["signal_start"][:, None]
    inside = (time >= start) & (time <= start + 0.04)
    np.testing.assert_allclose(time[inside].reshape(5000, 3) - start, [[0, 0.02, 0.04]] * 5000)
    shapes = np.where(series.labels[:, None] == "M", [1, 0, 1], [1, 1, 1])
    assert np.array_equal(value[inside].reshape(5000, 3), shapes)
    assert (value[~inside].mean(), value[~inside].std()) == pytest.approx((0, 1), abs=0.01)
    assert 0 <= time.min() < time.max() <= 1
    assert (start.min(), start.max()) == pytest.approx((0, 0.96), abs=0.01)


def test_mpi_jitter_moves_only_the_signal():
    plain, noisy = (load("mpi", series=1000, length=20, jitter=j)[0].recordings for j in (0, 0.1))
    change = noisy.value - plain.value
    assert np.count_nonzero(change) == 3000
    assert change[change != 0].std() == pytest.approx(0.1, rel=0.05)


def write_problem(folder, name, counts, length, inner=""):
    with ZipFile(place(folder, f"{name}.zip"), "w") as archive:
        for part, count in zip(["TRAIN", "TEST"], counts, strict=True):
            rows = [",".join(map(str, range(length))) + f":{n % 2}" for n in range(count)]
            text = "\n".join(["@classLabel true 0 1", "@data", *rows])
            archive.writestr(f"{inner}{name}_{part}.ts", text)


def test_ucr_keeps_the_archives_split():
    write_problem("ucr", "Toy", (20, 7), 5, inner="Toy/")
    series, split = load("ucr", name="Toy")
    assert sizes(split) == [16, 4, 7]
    assert series.ids[split.test].tolist() == [f"test-{n}" for n in range(7)]


def test_a_file_that_is_no_archive_is_named():
    place("ucr", "Toy.zip").write_text("<html>Not found</html>")
    with pytest.raises(UsageError, match=r"Toy\.zip: File is not a zip file"):
        load("ucr", name="Toy")


def test_uwave_keeps_a_random_tenth_of_each_series():
    write_problem("uwave", "UWaveGestureLibraryAll", (10, 30), 945)
    series, split = load("uwave")
    assert sizes(split) == [32, 4, 4]
    flat = series.recordings
    assert np.diff(flat.offsets).tolist() == [94] * 40
    assert np.array_equal(flat.time, flat.value)
    assert (set(series.start), set(series.end)) == ({0}, {944})
    assert len(np.unique(flat.time.reshape(40, 94), axis=0)) == 40
    assert load("uwave", seed=1)[0].fingerprint() == series.fingerprint()


STAY = """Time,Parameter,Value
00:00,RecordID,{record}
00:00,Age,54
00:00,Gender,0
00:00,Height,-1
00:00,ICUType,3
00:00,Weight,80
00:30,HR,70
00:30,HR,80
01:00,Temp,-1
47:15,Weight,82
"""


def write_stays(name, first):
    records = range(first, first + 10)
    with tarfile.open(place("physionet2012", f"set-{name}.tar.gz"), "w:gz") as archive:
        for record in records:
            member, text = tarfile.TarInfo(f"set-{name}/{record}.txt"), STAY.format(record=record)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    outcomes = [f"{record},9,{record % 2}" for record in reversed(records)]
    text = "\n".join(["RecordID,Survival,In-hospital_death", *outcomes])
    place("physionet2012", f"Outcomes-{name}.txt").write_text(text)


def test_physionet_separates_descriptors_from_observations():
    write_stays("a", 100)
    write_stays("b", 200)
    series, split = load("physionet2012")
    assert series.ids[split.test].tolist() == [str(record) for record in range(200, 210)]
    assert series.labels.tolist() == ["0", "1"] * 10
    first = series.recordings.take(np.array([0]))
    assert first.channels == ("HR", "Weight")
    assert (first.time.tolist(), first.value.tolist()) == ([0.5, 47.25], [75, 82])
    static = {name: column[0] for name, column in series.static.items()}
    assert np.isnan(static.pop("Height"))
    units = {f"ICUType={n}": n == 3 for n in (1, 2, 3, 4)}
    assert static == {"Age": 54, "Gender": 0, "Weight": 80, **units}


def test_physionet_sets_can_be_chosen_or_pooled():
    write_stays("a", 100)
    write_stays("c", 300)
    assert sizes(load("physionet2012", split="random")[1]) == [16, 2, 2]
    with pytest.raises(UsageError, match=r"set-b\.tar\.gz"):
        load("physionet2012")
    write_stays("b", 200)
    series, split = load("physionet2012", train="a,b", test="c")
    assert sizes(split) == [16, 4, 10]
    assert set(series.notes["set"][split.test]) == {"c"}


def user_file(active, rows=6000):
    """A row a minute. The phone moves at every tenth row, and the label of row 0 is unknown."""
    row = np.arange(rows)
    label = np.where(row == 0, np.nan, np.isin(row, active))
    table = np.c_[1.45e9 + 60 * row, label, row // 10, row * 1e-5, row * 0]
    header = "timestamp,label:FIX_walking," + ",".join(f"raw_acc:3d:mean_{a}" for a in "xyz")
    np.savetxt(text := io.BytesIO(), table, "%f", ",", header=header, comments="")
    return gzip.compress(text.getvalue())


def assert_no_leak(series, split):
    for first, second in (split.train, split.validation), (split.train, split.test):
        start, end = series.start[first, None], series.end[first, None]
        assert ((end < series.start[second]) | (start > series.end[second])).all()
    assert (series.end[split.validation, None] < series.start[split.test]).all()
    assert (series.labels[split.test] == "1").mean() == 0.5


@pytest.mark.parametrize("zipped", [True, False])
def test_extrasensory_cuts_balanced_windows_of_the_most_active_user(zipped):
    active = np.arange(300, 6000, 450)
    users = {"idle.features_labels.csv.gz": [5], "walker00.features_labels.csv.gz": active}
    if zipped:
        with ZipFile(place("extrasensory", "ExtraSensory.per_uuid_features_labels.zip"), "w") as z:
            for name, minutes in users.items():
                z.writestr(name, user_file(minutes))
    else:
        for name, minutes in users.items():
            place("extrasensory", name).write_bytes(user_file(minutes))
    series, split = load("extrasensory")
    first = ((series.start - 1.45e9) // 60).astype(int)
    assert series.ids[0] == f"walker00-{first[0]}"
    assert ((series.end - series.start) == 199 * 60).all()
    positive = ((active >= first[:, None]) & (active < first[:, None] + 200)).any(axis=1)
    assert np.array_equal(series.labels == "1", positive)
    assert (whole_batch(series).count()[first > 0] == 20).all()
    assert len(series.recordings.time) == 599 * 3
    assert first[split.test].min() >= 4200
    assert len(split.validation) > 0
    assert_no_leak(series, split)


def test_extrasensory_does_not_validate_when_positives_are_one_stretch():
    place("extrasensory", "one.features_labels.csv.gz").write_bytes(user_file([1000, 5000]))
    assert sizes(load("extrasensory")[1]) == [400, 0, 400]


@pytest.mark.parametrize(
    ("plugin", "options", "expected", "channels"),
    [
        ("uwave", {}, [3582, 448, 448], 1),
        ("ucr", {"name": "PLAID"}, [430, 107, 537], 1),
        ("ucr", {"name": "JapaneseVowels"}, [216, 54, 370], 12),
        ("physionet2012", {}, [3200, 800, 4000], 37),
        ("extrasensory", {"activity": "running"}, [666, 0, 652], 3),
    ],
)
def test_real_data_has_its_published_size(real_data, plugin, options, expected, channels):
    series, split = load(plugin, **options)
    assert (sizes(split), len(series.recordings.channels)) == (expected, channels)


@pytest.mark.parametrize("activity", ["walking", "lying_down", "sleeping"])
def test_real_extrasensory_splits_share_no_row(real_data, activity):
    assert_no_leak(*load("extrasensory", activity=activity))


@pytest.mark.parametrize(
    ("dataset", "metric", "least"), [("uwave", "accuracy", 0.88), ("physionet2012", "auroc", 0.8)]
)
def test_cat_learns_real_data_in_a_few_epochs(real_data, dataset, metric, least):
    result = itsframe.run(dataset=dataset, epochs=5).result
    assert result["metrics"]["validation"][metric] > least
