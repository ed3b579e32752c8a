"""The `.ts` format of the UCR and UEA archives.

After the `@` lines comes one series a line: channels apart by colons, then the label. A channel is
a list of values, or with `@timeStamps true` a list of `(time,value)`. `?` is a missing value.
"""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from itsframe import UsageError

Channel = tuple[NDArray[np.float64], NDArray[np.float64]]

PAIR = re.compile(r"\(([^(),]*),([^(),]*)\)")
COLON_OUTSIDE_PAIR = re.compile(r":(?![^()]*\))")  # a clock time has colons of its own


class Case(NamedTuple):
    channels: dict[str, Channel]
    label: str | None


class Header(NamedTuple):
    timestamps: bool
    classes: dict[str, str] | None
    """The declared labels, by their lower-case form, which some files use in their rows."""
    dimensions: int | None


def read_ts(lines: Iterable[str], source: str) -> list[Case]:
    """`source` names the file in errors."""
    tags: dict[str, list[str]] = {}
    header, cases = None, []
    for number, line in enumerate(map(str.strip, lines), start=1):
        if not line or line.startswith(("#", "%")):
            continue
        try:
            if header:
                cases.append(_case(line, header))
                header = header._replace(dimensions=len(cases[-1].channels))
            elif line.lower() == "@data":
                header = _header(tags)
            elif line.startswith("@"):
                tag, *words = line.split()
                tags[tag.lower()] = words
            else:
                raise ValueError("a series comes before the line @data")
        except ValueError as error:
            raise UsageError(f"{source}, line {number}: {error}.") from None
    if not cases:
        raise UsageError(f"{source} holds no series after a line @data.")
    return cases


def _header(tags: dict[str, list[str]]) -> Header:
    def is_on(tag: str) -> bool:
        word = (tags.get(tag) or ["false"])[0].lower()
        if word not in ("true", "false"):
            raise ValueError(f"{tag} above must be true or false, not '{word}'")
        return word == "true"

    if is_on("@targetlabel"):
        raise ValueError("@targetLabel marks a regression problem, which has no classes")
    classes = None
    if is_on("@classlabel"):
        declared = tags["@classlabel"][1:]
        classes = {name.lower(): name for name in declared} | {name: name for name in declared}
    dimensions = tags.get("@dimensions") or (["1"] if is_on("@univariate") else None)
    return Header(is_on("@timestamps"), classes, int(dimensions[0]) if dimensions else None)


def _case(line: str, header: Header) -> Case:
    fields = COLON_OUTSIDE_PAIR.split(line) if header.timestamps else line.split(":")
    label = None
    if header.classes is not None:
        if len(fields) == 1:
            raise ValueError("the series has no label after a colon")
        label = fields.pop().strip()
        if header.classes and not (
            label := header.classes.get(label) or header.classes.get(label.lower())
        ):
            raise ValueError(f"the label '{line.rpartition(':')[2]}' is not among @classLabel's")
    if header.dimensions not in (None, len(fields)):
        raise ValueError(f"the series has {len(fields)} channels, not {header.dimensions}")
    channels = [
        _timed_channel(f) if header.timestamps else _plain_channel(_cells(f)) for f in fields
    ]
    return Case({f"dim_{index}": channel for index, channel in enumerate(channels)}, label)


def _cells(field: str) -> list[str]:
    return field.split(",") if field.strip() else []


def _plain_channel(cells: Iterable[str]) -> Channel:
    values = _values(cells)
    return np.arange(len(values), dtype=np.float64), values


def _timed_channel(field: str) -> Channel:
    parts = PAIR.split(field)
    if stray := "".join(parts[::3]).replace(",", " ").split():
        raise ValueError(f"'{stray[0]}' is not part of a (time,value) pair")
    return np.array(list(map(_time, parts[1::3])), np.float64), _values(parts[2::3])


def _values(cells: Iterable[str]) -> NDArray[np.float64]:
    return np.array([cell.replace("?", "nan") for cell in cells], np.float64)


def _time(text: str) -> float:
    """A number as it is, or an ISO date in seconds since 1970, taken as UTC if it has no zone."""
    try:
        return float(text)
    except ValueError:
        moment = datetime.fromisoformat(text.strip())
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
