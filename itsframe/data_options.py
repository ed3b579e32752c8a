"""How to read a user's own files: the `--data.*` flags."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from itsframe.lengths import SECONDS, LengthText
from itsframe.records import Options

RANGE = re.compile(r"(?:(.+)=)?([^:=]*):([^:=]*)")


def _several(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _words(value: Any) -> list[str]:
    return [word.strip() for item in _several(value) for word in str(item).split(",")]


def _unit(name: str) -> str:
    if name not in SECONDS:
        raise ValueError("give a unit such as ms, s, min, h or d")
    return name


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"it is not a regular expression: {error}") from None
    return text


def parse_range(rule: str) -> tuple[str, float, float]:
    """The pattern of names, and the least and the greatest valid value."""
    if not (match := RANGE.fullmatch(rule)):
        raise ValueError("write NAME=LEAST:GREATEST, as in pH=6.5:8")
    least, greatest = float(match[2] or "-inf"), float(match[3] or "inf")
    if not least <= greatest:
        raise ValueError("the least value must come first")
    return match[1] or "*", least, greatest


def _ranges(rules: tuple[str, ...]) -> tuple[str, ...]:
    for rule in rules:
        parse_range(rule)
    return rules


File = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
Files = Annotated[tuple[File, ...], BeforeValidator(_several)]
Words = Annotated[tuple[str, ...], BeforeValidator(_words)]
Text = Annotated[str, BeforeValidator(str)]


def _option(description: str, default: Any = None, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


class DataOptions(Options):
    path: Files = _option("Your own series: files, folders or archives.", ())
    labels: File | None = _option("A table with an id and a label for each series.")
    test: Files = _option("Series to test on, laid out as --data is.", ())

    id: str | None = _option(
        "The column, or columns, naming each series. With none, each file is a series."
    )
    time: Words = _option("The column of times; or a date's and then a clock time's.", ())
    channel: str | None = _option("In a long table, the column that names what was measured.")
    value: str | None = _option("In a long table, the column of measurements.")
    uncertainty: str | None = _option("The column of each value's uncertainty.")
    label: str | None = _option("The column of classes, in the data or in --labels.")
    static: Words = _option("Columns that hold one value for each series. Patterns work.", ())
    group: str | None = _option("The column, such as a patient's, whose series stay in one split.")
    group_pattern: Annotated[str, AfterValidator(_pattern)] | None = _option(
        "A regular expression that picks the group out of each file's name."
    )
    include: Words = _option("Read only the channels that match these patterns.", ())
    ignore: Words = _option("Leave out the columns and channels that match these patterns.", ())
    allow: Words = _option(
        "Inputs to keep, though they all but determine the label or are named like ids.", ()
    )
    categorical: Words = _option("Columns and channels whose values are categories.", ())
    events: Words = _option(
        "In a long table, channels whose rows are observations even with no value.", ()
    )

    columns: Words = _option("The names of the columns, for files with no header.", ())
    sheet: str | None = _option("The worksheet to read.")
    reader: str | None = _option("The reader for every file. Default: by each one's suffix.")
    dates: Literal["dmy", "mdy", "ymd"] | None = _option("The order of day, month and year.")
    decimal: Literal["point", "comma"] | None = _option("The decimal mark.")
    time_unit: Annotated[str, AfterValidator(_unit)] | None = _option(
        "What times count, if they are plain numbers: ms, s, min, h, d..."
    )
    case: Literal["fold", "keep"] | None = _option(
        "Whether labels or channels that differ only in letter case are one, or several."
    )
    ids: Literal["shared", "per-file"] = _option(
        "per-file: the same id in two files means two series.", "shared"
    )
    missing: Words = _option("Codes for no value: -99.99 anywhere, or hr=0 in one column.", ())
    range: Annotated[Words, AfterValidator(_ranges)] = _option(
        "Valid ranges, as in pH=6.5:8. A value outside its range is missing.", ()
    )
    gigabytes: float = _option("The most input that is read, once unpacked.", 8.0, gt=0)

    since: Text | None = _option(
        "Drop what is earlier: a time, a length from the first row (6h), or a column of --labels."
    )
    until: Text | None = _option("Drop what is later, in the same way.")
    window: LengthText | None = _option("Cut recordings into windows this long: 30min, 200rows.")
    stride: LengthText | None = _option("From one window to the next. Default: the window.")
    horizon: LengthText | None = _option("Take the label from this long after a window.")
    label_rule: Literal["last", "majority", "any"] = _option(
        "Which of a window's known labels it gets. any: the positive class, if it occurs.", "last"
    )
    min_observations: int | None = _option(
        "With fewer, a series is not trained on and its prediction is flagged. By default, "
        "a prediction is flagged under a tenth of the training mean.",
        ge=0,
    )

    split: str | None = _option("random, time, or a column that says train, validation or test.")
    test_from: Text | None = _option("Split in time, and test from this time on.")
    test_share: float = _option("Share of the series that is for testing.", 0.2, gt=0, lt=1)
    validation_share: float = _option("Share of the rest that validates.", 0.2, ge=0, lt=1)

    @model_validator(mode="after")
    def is_consistent(self) -> Self:
        if self.group and self.group_pattern:
            raise ValueError("give --data.group or --data.group-pattern, but not both")
        if self.test_from and (self.test or self.split not in (None, "time")):
            raise ValueError("--data.test-from is a split in time, and allows no other test set")
        return self
