"""What a table's columns and cells are taken to mean."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from itsframe import UsageError
from tables import LONG, SERIES, found, observations, read, write


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            f"Title\n\n{LONG}\n  \n7,3,hr,high,well\n",
            r"data\.csv, row 11, column 'value': 'high' is not a number.*--data\.missing",
        ),
        ("time,x\n1,2\n2,<5\n", "row 3, column 'x': '<5' is not a number"),
        ("time,x\n1,12 mg\n2,13 mg\n", "'12 mg' is not a number"),
        ("time,x\n1,inf\n", "not finite"),
        ("time;x\n1;1,234\n", r"'1,234' may have.*--data\.decimal"),
        (
            LONG + "7,3,hr,1,ill\n",
            r"row 7, column 'label': 'ill' conflicts with 'well' for the same id, "
            r"'7', in data\.csv, row 5.*--data\.window",
        ),
        (LONG + "8,3,hr,1,Ill\n", r"'Ill' differs from 'ill' only in letter case.*--data\.case"),
        (LONG + ",3,hr,1,ill\n", "row 7, column 'id': an empty cell"),
        (LONG + "7,3,hr,1,5,well\n", "row 7 has 6 cells, where the others have 5"),
        (LONG + "7,3,hr", "row 7 has 3 cells"),
        (LONG.replace("61.5,ill", '61.5,"ill'), "stray quote in row 2"),
        (LONG.replace("time", "when"), r"no column of times among id, when.*--data\.time"),
        ("stay_id,visit_id,time,x\n1,1,1,1\n", r"id could be any of the columns stay_id, visit_id"),
        ("time,x,x\n1,2,3\n", "two columns named 'x'"),
        ("id,time,x\n", "holds no rows"),
        ("time,x\n23:58,1\n23:59,2\n00:00,3\n00:01,4\n", "row 4.*seems to be on the next day"),
        ("time,x\n1700000000,1\n1700000001000,2\n", "row 3.*finer unit"),
        ("date,hour,x\n2024-01-01,1,5\n2024-01-01,2,6\n", "may not be the whole time.*also hour"),
        ("time,hr,event,result\n1,70,alarm,1\n", "For a long table add --data.channel 'event'"),
    ],
)
def test_a_fault_is_given_with_its_place_value_and_fix(text, message):
    with pytest.raises(UsageError, match=message):
        read(text)


def test_columns_can_be_named():
    text = LONG.replace("id,time,channel,value,label", "who,when,what,much,dx")
    series, _ = read(text, id="WHO", time="when", channel="what", value="much", label="dx")
    assert (observations(series), series.labels.tolist()) == (SERIES, ["ill", "well"])
    with pytest.raises(UsageError, match=r"no column 'wen' for --data\.time\. Did you mean 'when'"):
        read(text, time="wen")


def test_letter_case_is_folded_or_kept_on_request():
    text = LONG + "8,3,HR,1,Ill\n"
    folded, kept = (read(text, case=case)[0] for case in ("fold", "keep"))
    assert (folded.labels[2], folded.recordings.channels) == ("ill", ("hr", "temp"))
    assert (kept.labels[2], kept.recordings.channels) == ("Ill", ("HR", "hr", "temp"))


def test_repeated_times_become_their_mean_and_are_reported():
    series, told = read(LONG + "7,0,hr,80,well\n")
    assert observations(series)["7"]["hr"] == [(0, 75)]
    assert "repeat a time of their channel: 1." in told


def test_bookkeeping_columns_are_not_channels():
    series, told = read(
        "index,stay_id,patient_id,time,hr,admitted,label,label_text,split\n0,a,p,1,70,2024-01-02,1,ill,Val\n"
    )
    assert observations(series) == {"a": {"hr": [(1, 70)]}}
    assert (series.groups[0], series.notes["part"][0]) == ("p", "validation")
    assert all(name in told for name in ("index", "label_text", "admitted"))


def test_patterns_choose_columns_and_channels():
    wide = "time,acc:x,acc:y,Temp [C]\n1,2,3,4\n"
    assert list(found(wide, include="ACC*", ignore="*y")["data"]) == ["acc:x"]
    assert list(found(wide, ignore="Temp [C]")["data"]) == ["acc:x", "acc:y"]
    assert list(found(LONG, ignore="h?")["7"]) == list(found(LONG, include="temp")["7"]) == ["temp"]


def test_the_other_columns_of_a_label_table_are_inputs_only_on_request():
    labels = write("Outcomes\nID;days;sex;Outcome\n7;3,5;F;b\n007;NA;;a\n9;1;M;a\n", "labels.csv")
    data = write(LONG.replace(",label", ",note"))
    series, told = read(data, labels=labels)
    assert (series.labels.tolist(), series.static) == (["a", "b"], {})
    assert "1 ids of the labels have no data: 9" in told
    static = read(data, labels=labels, static="days,sex")[0].static
    np.testing.assert_array_equal(static["days"], [np.nan, 3.5])
    assert static["sex"].tolist() == ["", "F"]
    assert read(data, labels=write("7,x\n007,y\n", "bare.csv"))[0].labels.tolist() == ["y", "x"]
    for text, message in (
        ("id,label\n07,a\n", "007 is not 7"),
        ("id,label\n7,a\n7,b\n", "conflicts"),
    ):
        with pytest.raises(UsageError, match=message):
            read(data, labels=write(text, "labels.csv"))


def test_a_static_column_must_be_constant():
    text = "id,time,x,age,unit\na,0,1,70,2\na,1,2,,2\nb,0,1,50,1\n"
    static = read(text, static="age,unit", categorical="unit")[0].static
    assert (static["age"].tolist(), static["unit"].tolist()) == ([70, 50], ["2", "1"])
    with pytest.raises(UsageError, match="'71' conflicts with '70'"):
        read(text + "a,2,1,71,2\n", static="age")
    with pytest.raises(UsageError, match="No column or channel matches"):
        read(text, static="agee")


def test_meds_records_read_as_they_are():
    rows = [
        (1, None, "SEX//F", None),
        (1, None, "HEIGHT", 170),
        (1, "2020-01-01", "DX//flu", None),
        (1, "2020-01-02", "LAB//k", 4.5),
        (1, "2020-01-03", "LAB//k", None),
        (1, "2020-01-04", "DEATH", None),
        (2, "2020-01-01", "LAB//k", 3),
    ]
    frame = pd.DataFrame(rows, columns=["subject_id", "time", "code", "numeric_value"])
    frame["time"] = pd.to_datetime(frame["time"])
    for subject, part in (1, "train"), (2, "held_out"):
        frame[frame.subject_id == subject].to_parquet(
            write("", f"meds/data/{part}/0.parquet"), index=False
        )
    pd.DataFrame({"code": ["DX//flu"]}).to_parquet(write("", "meds/metadata/codes.parquet"))
    cuts = pd.to_datetime(["2020-01-01", "2020-01-03", "2020-01-03"])
    labels = pd.DataFrame(
        {"subject_id": [1, 1, 2], "prediction_time": cuts, "boolean_value": [False, True, False]}
    )
    series, _ = read("meds", labels=labels)
    day = datetime(2020, 1, 1, tzinfo=UTC).timestamp()
    assert [observations(series[row]) for row in range(2)] == [
        {"1": {"DX//flu": [(day, 1)]}},
        {"1": {"DX//flu": [(day, 1)], "LAB//k": [(day + 86400, 4.5)]}},
    ]
    assert series.labels.tolist() == ["False", "True", "False"]
    assert series.groups.tolist() == ["1", "1", "2"]
    assert series.notes["part"].tolist() == ["train", "train", "test"]
    assert series.static["SEX//F"].tolist() == ["yes", "yes", ""]
    np.testing.assert_array_equal(series.static["HEIGHT"], [170, 170, np.nan])


def test_categories_are_channels_of_events():
    wanted = {"data": {"hr": [(1, 70)], "rhythm=afib": [(2, 1)], "rhythm=sinus": [(1, 1)]}}
    assert found("time,hr,rhythm\n1,70,sinus\n2,,afib\n") == wanted
    assert found("time,channel,value\n1,hr,70\n1,rhythm,sinus\n2,rhythm,afib\n") == wanted
    assert list(found("time,gcs\n1,3\n2,T\n", categorical="gcs")["data"]) == ["gcs=3", "gcs=T"]
    assert found("time,event\n1,login\n") == {"data": {"login": [(1, 1)]}}


def test_missing_codes_and_valid_ranges():
    text = "time,hr,pH\n1,0,0\n2,-99.990,735\n3,lost,7.4\n"
    series, told = read(text, missing=["-99.99", "hr=0", "lost"], range="ph=:8")
    assert observations(series) == {"data": {"pH": [(1, 0), (3, 7.4)]}}
    assert "3 of hr, 1 of pH" in told
    assert found("time,channel,value\n1,a,-1\n1,b,5\n", missing=-1) == {"data": {"b": [(1, 5)]}}


def test_each_channel_of_a_wide_table_can_have_an_uncertainty():
    flat = read("time,g,g_err,r\n1,10,0.5,20\n")[0].recordings
    assert flat.channels == ("g", "r")
    np.testing.assert_array_equal(flat.uncertainty, [0.5, np.nan])


def test_no_row_of_data_is_taken_for_a_title():
    series, _ = read("a,0,1,,\na,1,,2,\na,2,5,6,7\n", columns="id,time,x,y,z")
    assert len(series.recordings.time) == 5
    data = write("id,time,x\na,0,1\nb,0,1\nc,0,1\n")
    for header in "eid,status\n", "":
        labels = write(f"{header}a,control\nb,case\nc,target\n", "labels.csv")
        assert read(data, labels=labels)[0].labels.tolist() == ["control", "case", "target"]
    assert "Passed over text above the data: 'Ward 3' in data.csv" in read(f"Ward 3\n{LONG}")[1]


def test_units_totals_and_repeated_headers_are_not_data():
    series, told = read(
        "id,time,x,label\n,s,bpm,\na,1,70,1\nid,time,x,label\nb,1,80,0\nTotal,,150,1\n"
    )
    assert observations(series) == {"a": {"x": [(1, 70)]}, "b": {"x": [(1, 80)]}}
    assert ("'s bpm'" in told, "summary row 'Total'" in told, series.static) == (True, True, {})


def test_each_file_has_its_own_decimal_mark_and_spelling_of_labels():
    write("time;x;label\n0;1,5;1\n", "files/a.csv")
    write("time,x,label\n0,1.250,1.0\n", "files/b.csv")
    series, _ = read("files")
    assert (series.recordings.value.tolist(), series.labels.tolist()) == ([1.5, 1.25], ["1", "1"])


def test_trials_numbered_for_each_person_are_different_series():
    text = "subject,trial,time,x\nann,1,0,5\nbo,1,0,6\n"
    for options in {}, {"id": "subject,trial"}:
        series, _ = read(text, **options)
        assert (series.ids.tolist(), series.groups.tolist()) == (["ann/1", "bo/1"], ["ann", "bo"])


def test_a_measurement_that_lost_its_time_is_reported_and_is_no_covariate():
    series, told = read("time,hr\n0,70\n,71\n,72\n")
    assert (observations(series), series.static) == ({"data": {"hr": [(0, 70)]}}, {})
    assert "2 values of 'hr' with no time, as in data.csv, row 3" in told


def test_codes_and_ranges_suit_float32():
    frame = {"time": [0, 1], "pH": np.array([-99.99, 7.8], np.float32)}
    assert len(read(frame, missing=-99.99)[0].recordings.time) == 1
    assert len(read(frame, range="pH=6.5:7.8")[0].recordings.time) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ignore": "tmp"}, "matches --data.ignore 'tmp'. Did you mean 'temp'"),
        ({"missing": "hrr=0"}, "matches --data.missing"),
        ({"time": "time", "label": "time"}, "cannot be both"),
    ],
)
def test_an_option_that_cannot_be_meant_is_refused(options, message):
    with pytest.raises(UsageError, match=message):
        read(LONG, **options)
