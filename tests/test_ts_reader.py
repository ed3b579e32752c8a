import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from itsframe import UsageError
from itsframe_plugins.readers.ts import read_ts

number = st.floats(allow_nan=False, allow_infinity=False)
channel = st.lists(st.tuples(number, st.none() | number), max_size=5)
cases = st.lists(st.tuples(channel, channel, st.sampled_from(["a", "B", "-1"])), min_size=1)


def read(text):
    return read_ts(text.splitlines(keepends=True), "toy.ts")


@given(cases, st.booleans())
def test_what_is_written_is_read_back(written, timestamps):
    def field(observations):
        values = ["?" if value is None else repr(value) for _, value in observations]
        pairs = [f"({time!r},{v})" for (time, _), v in zip(observations, values, strict=True)]
        return ",".join(pairs if timestamps else values)

    lines = [f"{field(first)}:{field(second)}:{label}" for first, second, label in written]
    found = read(
        "\n".join([f"@timeStamps {timestamps}", "@classLabel true a B -1", "@data", *lines])
    )
    for case, (*channels, label) in zip(found, written, strict=True):
        assert case.label == label
        for (times, values), observations in zip(case.channels.values(), channels, strict=True):
            exact = np.array(observations, float).reshape(-1, 2).T
            np.testing.assert_array_equal(times, exact[0] if timestamps else range(len(exact[0])))
            np.testing.assert_array_equal(values, exact[1])


def test_timestamped_values_keep_their_sign():
    (case,) = read("@timeStamps true\n@data\n(0,-1.5),(2,1e-3)")
    assert case.channels["dim_0"][1].tolist() == [-1.5, 0.001]
    assert case.label is None


def test_dates_become_seconds():
    dates = "(1970-01-01 00:01:00,1), (1970-01-01T02:00:00+01:00, 2):(1970-01-02,3):x"
    (case,) = read(f"@timestamps true\n@classlabel true x\n@data\n{dates}")
    assert [times.tolist() for times, _ in case.channels.values()] == [[60, 3600], [86400]]


def test_case_spacing_comments_and_line_ends_do_not_matter():
    (case,) = read(
        "# A title\r\n\r\n@CLASSLABEL  True Up\r\n @Data \r\n\r\n1, NaN ,3 : up \r\n% end"
    )
    assert case.label == "Up"
    np.testing.assert_array_equal(case.channels["dim_0"][1], [1, np.nan, 3])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2:a", "line 1: a series comes before"),
        ("@data", "holds no series"),
        ("@classLabel true a\n@data\n1,x:a", "line 3: .*'x'"),
        ("@classLabel true a\n@data\n1,2:b", "line 3: the label 'b'"),
        ("@classLabel true a\n@data\n1,2", "line 3: the series has no label"),
        ("@data\n1:2\n1", "line 3: the series has 1 channels, not 2"),
        ("@univariate true\n@data\n1:2", "2 channels, not 1"),
        ("@timeStamps true\n@data\n(0,1),2", "'2' is not part of a"),
        ("@timeStamps true\n@data\n(01/02/2024,1)", "01/02/2024"),
        ("@timeStamps maybe\n@data", "true or false"),
        ("@targetLabel true\n@data\n1:0.5", "regression"),
    ],
)
def test_a_fault_is_placed_and_named(text, message):
    with pytest.raises(UsageError, match=f"toy.ts.*{message}"):
        read(text)
