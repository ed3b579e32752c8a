"""Times and numbers as people write them."""

from datetime import UTC, datetime

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from itsframe import UsageError
from tables import found, read

MARCH_2, MARCH_13 = (datetime(2024, 3, day, 14, 5, tzinfo=UTC).timestamp() for day in (2, 13))


def times(*cells, **options):
    rows = "".join(f"{cell}\t1\n" for cell in cells)
    return read(f"time\tx\n{rows}", **options)[0].recordings.time.tolist()


@pytest.mark.parametrize(
    "cells",
    [
        ("2024-03-02 14:05", "2024-03-13T14:05:00.000000000"),
        ("2024-03-02T14:05:00Z", "2024-03-13 09:35:00-04:30"),
        ("2024-03-02 14:05:00 UTC", "2024-03-13 15:05 +0100"),
        ("02/03/2024 14:05", "13/03/2024 14:05"),
        ("3/2/2024 2:05 PM", "3/13/2024 2:05:00 pm"),
        ("02.03.2024 14:05", "13.3.2024 14:05"),
        ("2024/03/02 14:05", "2024.03.13 14:05"),
        ("2-Mar-24 14:05", "Wed, 13 March 2024 14:05"),
        ("March 2nd, 2024 14:05", "Mar 13 2024, 14:05"),
        ("20240302T140500", "20240313T140500"),
    ],
)
def test_spellings_of_dates(cells):
    assert times(*cells) == [MARCH_2, MARCH_13]


@given(st.lists(st.datetimes(datetime(1900, 1, 1), datetime(2200, 1, 1)), min_size=1))
def test_dates_agree_with_pythons(moments):
    wanted = {moment.replace(microsecond=0, tzinfo=UTC).timestamp() for moment in moments}
    assert times(*(f"{m:%m/%d/%Y %I:%M:%S %p}" for m in moments), dates="mdy") == sorted(wanted)


def test_durations_and_other_forms_of_time():
    assert times("-00:30", "0:05:30.5", "36:15", "2 days 01:00:00") == [
        -1800,
        330.5,
        130500,
        176400,
    ]
    assert times(19700102, 19700201) == [86400, 31 * 86400]
    assert found("Date,Time,x\n1970-01-02,00:01,5\n") == {"data": {"x": [(86460, 5)]}}
    stamps = pd.to_datetime(["2024-03-02 15:05"]).tz_localize("Europe/Paris")
    assert found(pd.DataFrame({"id": [1.0], "t": stamps, "x": [True]})) == {
        "1": {"x": [(MARCH_2, 1)]}
    }


@pytest.mark.parametrize(
    ("header", "time", "seconds"),
    [
        ("time", 1.7e9, 1),
        ("time", 1.7e12, 1e-3),
        ("time_h", 2, 3600),
        ("MJD", 59000, 86400),
        ("time", 2, None),
    ],
)
def test_the_unit_of_time_is_known_where_the_table_shows_it(header, time, seconds):
    assert read({header: [time], "x": [1]})[0].unit_seconds == seconds


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (
            ("01/01/2024", "02/03/2024"),
            r"row 3, column 'time': '02/03/2024' is ambiguous.*--data\.dates",
        ),
        (("13/03/24", "14/03/24"), "dmy or --data.dates ymd"),
        (("13/03/2024", "14/03/2024", "03/15/2024"), "row 4.*not a real date in the order dmy"),
        (("2023-02-29",), "not a real date"),
        (("2024-03-02 14:05", "2024-03-02 14:05Z"), "row 3.*zone"),
        (("2024-03-02", "soon"), "row 3.*'soon' is not a number, a date"),
        (("1", "2024-03-02"), "row 3.*not a number"),
    ],
)
def test_a_doubtful_time_is_refused(cells, message):
    with pytest.raises(UsageError, match=message):
        times(*cells)


def test_the_user_settles_what_is_ambiguous():
    assert times("02/03/24 14:05", dates="dmy") == times("03/02/24 14:05", dates="mdy") == [MARCH_2]
    text = "time;x\n1;1,234\n"
    assert [found(text, decimal=mark)["data"]["x"] for mark in ("comma", "point")] == [
        [(1, 1.234)],
        [(1, 1234)],
    ]
    assert found("time;x;y\n1;1.234;0,5\n")["data"]["x"] == [(1, 1234)]


def test_rarer_spellings_of_time():
    assert times(2024030214, 2024031314) == [MARCH_2 - 300, MARCH_13 - 300]
    assert times(202403021405) == times(20240302140500) == [MARCH_2]
    assert times("00:01.5", "01:00.0") == [1.5, 60]
    assert times("1970-02") == [31 * 86400]
    assert found("date,hour,x\n1970-01-02,1,5\n", time="date,hour") == {"data": {"x": [(90000, 5)]}}
    assert read("time_ms,x\n400000000,1\n")[0].unit_seconds == 1e-3
    assert list(found("hours,T\n1,36\n")["data"]) == ["T"]
    assert list(found("time_ms,450,550\n1,2,3\n")["data"]) == ["450", "550"]
