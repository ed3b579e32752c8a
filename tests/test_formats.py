"""The same series, however they are saved."""

import tarfile
import zipfile
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from itsframe import UsageError
from tables import LONG, SERIES, found, observations, read, write

EUROPEAN = LONG.replace(",", ";").replace(".", ",")
VARIANTS = {
    "tabs": LONG.replace(",", "\t"),
    "bars": LONG.replace(",", "|"),
    "aligned with spaces": LONG.replace(",", "   ").replace("\n", " \n  "),
    "spaces after commas": LONG.replace(",", ", "),
    "decimal commas": EUROPEAN,
    "grouped thousands": EUROPEAN.replace("1200", "1.200"),
    "quoted thousands": LONG.replace("1200.25", '"1,200.25"'),
    "a true minus": LONG.replace("-", "−"),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in LONG.splitlines()),
    "a BOM and CRLF": LONG.replace("\n", "\r\n").encode("utf-8-sig"),
    "old Mac line ends": LONG.replace("\n", "\r").encode(),
    "UTF-16": LONG.replace(",", "\t").encode("utf-16"),
    "Windows-1252": f"Café export\n{LONG}".encode("cp1252"),
    "a title": f"Ward 3, exported by the night shift\nTime,12:00\n\n{LONG}",
    "a padded title": f"Ward 3;;;;\n;;;;\n{EUROPEAN}",
    "a separator hint": f"sep=;\n{EUROPEAN}",
    "a commented header": f"# notes\n# {LONG}",
    "empty rows": LONG.replace("\n7,0", "\n\n,,,,\n  \n7,0") + "\n\n",
    "trailing separators": LONG.replace("\n", ",\n"),
    "trailing separators below the header": LONG.replace("l\n", "l,\n").replace("label,", "label"),
    "other names": LONG.replace(
        "id,time,channel,value,label", "Patient ID,TIME (h),Variable,Value,Class"
    ),
    "missing values": LONG
    + "".join(
        f"7,{n + 3},hr,{na},well\n"
        for n, na in enumerate(["", "NA", "n/a", "NaN", "NULL", "?", "#N/A"])
    ),
    "labels on one row": LONG.replace("ill", "", 2).replace("well", "NA", 1),
    "pandas' index": "".join(f"{n or ''},{line}\n" for n, line in enumerate(LONG.splitlines())),
    "wide": "id,time,hr,temp,label\n007,0,61.5,,ill\n007,1,,36.6,ill\n"
    "007,1.5,1200.25,,ill\n7,0,70,,well\n7,2,,-0.5,well\n",
}


@pytest.mark.parametrize("text", VARIANTS.values(), ids=VARIANTS)
def test_a_file_as_people_save_it(text):
    series, _ = read(text)
    assert observations(series) == SERIES
    assert series.labels.tolist() == ["ill", "well"]


def as_long(series):
    rows = [
        (name, t, channel, v)
        for name, one in series.items()
        for channel, pairs in one.items()
        for t, v in pairs
    ]
    return pd.DataFrame(rows, columns=["id", "time", "channel", "value"])


def as_wide(series):
    return (
        as_long(series).pivot(index=["id", "time"], columns="channel", values="value").reset_index()
    )


def saved(write_to, name):
    def save(series, folder):
        write_to(series, folder / name)
        return folder / name

    return save


def one_file_each(series, folder):
    for name, rows in as_wide(series).groupby("id"):
        rows.drop(columns="id").dropna(axis=1, how="all").to_csv(
            folder / f"{name}.csv", index=False
        )
    return folder


def archived(series, folder, name):
    files = list(one_file_each(series, folder).iterdir())
    with (zipfile.ZipFile if name.endswith("zip") else tarfile.open)(folder / name, "w") as archive:
        for file in files:
            (archive.write if name.endswith("zip") else archive.add)(file, f"inner/{file.name}")
    return folder / name


def shards(series, folder):
    rows = as_long(series)
    rows[::2].to_csv(folder / "a.csv", index=False)
    rows[1::2].rename(columns=str.upper).iloc[:, ::-1].to_parquet(folder / "b.parquet", index=False)
    return [folder / "a.csv", folder / "b.parquet"]


FORMATS = {
    "long CSV": saved(lambda s, path: as_long(s).to_csv(path, index=False), "a.csv"),
    "wide TSV": saved(lambda s, path: as_wide(s).to_csv(path, sep="\t", na_rep="NA"), "a.tsv"),
    "gzip": saved(lambda s, path: as_long(s).to_csv(path, sep=";", decimal=","), "a.csv.gz"),
    "long Parquet": saved(
        lambda s, path: as_long(s).to_parquet(path, row_group_size=3), "a.parquet"
    ),
    "wide Parquet": saved(lambda s, path: as_wide(s).to_parquet(path), "a.parquet"),
    "xlsx": saved(lambda s, path: as_wide(s).to_excel(path, index=False, startrow=2), "a.xlsx"),
    "folder": one_file_each,
    "zip": lambda s, folder: archived(s, folder, "a.zip"),
    "tar": lambda s, folder: archived(s, folder, "a.tar"),
    "shards": shards,
    "pandas": lambda s, _: (
        as_long(s).astype({"channel": "category"}).sample(frac=1, random_state=0)
    ),
    "pandas with an index": lambda s, _: as_wide(s).set_index(["id", "time"]),
    "polars": lambda s, _: pl.from_pandas(as_long(s)).cast({"channel": pl.Categorical}).lazy(),
}
quarters = st.integers(-4000, 4000).map(lambda n: n / 4)
pairs = st.dictionaries(quarters, quarters, min_size=1, max_size=4).map(lambda d: sorted(d.items()))
channels = st.dictionaries(st.sampled_from(["hr", "Na", "pH ±"]), pairs, min_size=1)
random_series = st.dictionaries(
    st.sampled_from(["007", "7", "1e3", "NA", "é x", "a,b"]), channels, min_size=1, max_size=3
)


@pytest.mark.parametrize("save", FORMATS.values(), ids=FORMATS)
@settings(max_examples=15)
@given(random_series)
def test_random_series_are_read_back(save, series):
    assert found(save(series, Path(mkdtemp(dir=".")))) == series


rows_with_gaps = st.lists(
    st.lists(st.none() | quarters, min_size=3, max_size=3), min_size=1, max_size=4
)


@given(rows_with_gaps, st.sampled_from(["ts", "tsv", "array"]))
def test_the_archives_formats_and_arrays_are_read_back(rows, form):
    def lines(pattern, separator, gap):
        return "".join(
            pattern.format(separator.join(gap if v is None else str(v) for v in row))
            for row in rows
        )

    source = np.array(rows, float)
    if form == "ts":
        source = write("@classLabel true 1 2\n@data\n" + lines("{}:2\n", ",", "?"), "A_TRAIN.ts")
    elif form == "tsv":
        source = write(lines("2\t{}\n", "\t", "NaN"), "A_TRAIN.tsv")
    series, _ = read(source)
    wanted = [[(t, v) for t, v in enumerate(row) if v is not None] for row in rows]
    assert [next(iter(one.values()), []) for one in observations(series).values()] == wanted
    assert form == "array" or set(series.labels) == {"2"}


def test_the_ucr_format_is_as_forgiving_as_any_table():
    wanted = {"A_TRAIN-0": {"dim_0": [(0, 0.5), (1, 2)]}, "A_TRAIN-1": {"dim_0": [(1, 3)]}}
    for text in "1,0.5,2\n2,n/a,3\n", 'Problem A\n"1";"0,5";2\n\n2;;3\n':
        assert found(write(text, "A_TRAIN.tsv")) == wanted
    with pytest.raises(UsageError, match=r"row 2, column 'dim_0': 'x'"):
        read(write("1\t5\t6\n2\t7\tx\n", "A_TRAIN.tsv"))


def test_a_table_that_is_only_named_like_the_archives_is_a_table():
    assert found(write(LONG.replace(",", "\t"), "vitals_train.tsv")) == SERIES
    with pytest.raises(UsageError, match="no header"):
        read(write("".join(f"{time}" + "\t1" * 20 + "\n" for time in range(4)), "sensors.tsv"))
    assert len(read(write(("1" + "\t1" * 20 + "\n") * 4, "problem.tsv"))[0]) == 4


def test_the_axes_of_an_array_are_never_guessed():
    array = np.arange(12.0).reshape(2, 2, 3)
    assert found(array, axes="series,channel,time")["1"]["dim_0"] == [(0, 6), (1, 7), (2, 8)]
    assert found(array, axes="series,time,channel", columns="x,y,z")["1"]["z"] == [(0, 8), (1, 11)]
    for axes in None, "series,time", "series,time,time":
        with pytest.raises(UsageError, match=r"shape \(2, 2, 3\)"):
            read(array, axes=axes)


def test_lists_of_times_and_values():
    assert found([([2, 1], [5, 6])]) == {"0": {"value": [(1, 6), (2, 5)]}}
    assert found([([1, 2], [[5, np.nan], [6, 7]])], columns=["a", "b"]) == {
        "0": {"a": [(1, 5), (2, 6)], "b": [(2, 7)]}
    }
    with pytest.raises(UsageError, match="shape"):
        read([([1, 2, 3], [[5, 6, 7], [8, 9, 10]])])


def test_headerless_files_take_their_names_from_the_user():
    write("1,11.5,0.1\n2,12.5,0.2\n", "stars/007.dat")
    write("Star 8\n# time mag err\n3 9.5 0.3\n", "stars/8.dat")
    write("", "stars/9.dat")
    with pytest.raises(UsageError, match=r"007\.dat: it has no header.*--data\.columns"):
        read("stars")
    with pytest.raises(UsageError, match="3 cells, for the 2 columns"):
        read("stars", columns="time,mag")
    series, _ = read("stars", columns="time,mag,err")
    assert observations(series) == {
        "007": {"mag": [(1, 11.5), (2, 12.5)]},
        "8": {"mag": [(3, 9.5)]},
        "9": {},
    }
    assert series.recordings.uncertainty.tolist() == [0.1, 0.2, 0.3]


def test_skipped_files_are_reported_and_the_labels_are_not_data():
    for name in "a.csv", "README.txt", "photo.jpg", ".DS_Store", "__MACOSX/._a.csv":
        write("time,x\n0,1\n", f"folder/{name}")
    labels = write("file,diagnosis\nfolder/a.csv,flu\n", "folder/labels.csv")
    series, told = read("folder", labels=labels)
    assert (series.ids.tolist(), series.labels.tolist()) == (["a"], ["flu"])
    assert all(name in told for name in ("README.txt", "photo.jpg", ".DS_Store", "._a.csv"))
    with pytest.raises(UsageError, match=r"labels\.csv lacks the column 'time'.*--labels"):
        read("folder")


def test_a_workbooks_own_types_and_sheets():
    book = openpyxl.Workbook()
    book.active.append(["About this file"])
    for title, time in (
        ("dates", datetime(1970, 1, 2, 0, 1)),
        ("durations", timedelta(hours=24, minutes=1)),
    ):
        sheet = book.create_sheet(title)
        sheet.append(["id", "time", "x"])
        sheet.append([7, time, 1.234])
        sheet["A2"].number_format = "000"
        book.save(f"{title}.xlsx")
    wanted = {"007": {"x": [(86460, 1.234)]}}
    assert found("dates.xlsx") == found("durations.xlsx", sheet="durations") == wanted
    with pytest.raises(UsageError, match=r"--data\.sheet: dates, durations"):
        read("durations.xlsx")
