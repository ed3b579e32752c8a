"""The names that people give to columns, and how a name is matched."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from itsframe.lengths import SECONDS


def _tiers(*lines: str) -> tuple[frozenset[str], ...]:
    return tuple(frozenset(line.split()) for line in lines)


def _with_id(words: str) -> str:
    return " ".join(word + ending for word in words.split() for ending in ("", "id"))


_PEOPLE = _with_id("patient subject participant user person individual") + " pid uuid"
_CLOCKS = "hour hours minute minutes second seconds sec secs millis day days week weeks"
# An earlier tier wins over a later one. Two names of one tier are for the user to choose between.
USUAL = {
    "id": _tiers(
        _with_id("series") + " id tsid",
        _with_id("record recording stay icustay encounter visit admission session trial episode")
        + " sampleid caseid hadmid objectid sourceid instanceid sequenceid filename",
        _PEOPLE + " " + _with_id("object star device machine") + " sample case file sensorid",
    ),
    "time": _tiers(
        "time timestamp datetime charttime eventtime times",
        "date mjd jd hjd bjd epoch unixtime ts elapsed elapsedtime timestep t",
        _CLOCKS + " offset step",
    ),
    "channel": _tiers(
        "channel variable parameter code",
        "feature signal sensor metric band passband filter itemid var param measure",
        "item name key measurement event",
    ),
    "value": _tiers(
        "value numericvalue valuenum val values",
        "reading measurement result flux mag magnitude",
    ),
    "uncertainty": _tiers("uncertainty err magerr fluxerr valueerr"),
    "label": _tiers(
        "label class target classlabel labels",
        "outcome booleanvalue categoricalvalue integervalue",
    ),
    "group": _tiers("groupid", _PEOPLE, "group"),
    "split": _tiers("split partition subset"),
}
PARTS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev", "tuning"], "validation"),
    **dict.fromkeys(["test", "testing", "heldout", "holdout"], "test"),
}
# Row numbers give away the order of the file, and other labels give away the label.
NEVER_INPUTS = re.compile(r"(unnamed\d*|index(level\d+)?|rowid|rownames?|)|label.*")
UNIT = re.compile(r"[\s_]*[(\[](.*?)[)\]]$")


@lru_cache(4096)
def plain(name: str) -> str:
    """`Time (s)`, `TIME` and `time` are one name, as are `Patient ID` and `patient_id`."""
    return re.sub(r"[\W_]+", "", UNIT.sub("", name.strip()).casefold())


def last_word(name: str) -> str:
    return (re.findall(r"[^\W_]+", name.casefold()) or [""])[-1]


def bare(name: str) -> str:
    """`plain`, less a unit of time at the end: `time_ms` is `time`."""
    word, whole = last_word(name), plain(name)
    return (whole.removesuffix(word) if word in SECONDS else whole) or whole


def matches(name: str, patterns: Iterable[str]) -> bool:
    lower = name.casefold()
    return any(lower == p or fnmatchcase(lower, p) for p in map(str.casefold, patterns))


def counterpart(name: str, others: Sequence[str]) -> str | None:
    """The one of `others` that is this name, if need be in another letter case or spacing."""
    if name in others:
        return name
    alike = [other for other in others if folded(other) == folded(name)]
    return alike[0] if len(alike) == 1 else None


def folded(name: str) -> str:
    return re.sub(r"[\s_]+", "", name.casefold())


def listed(names: Iterable[object], most: int = 5) -> str:
    texts = [str(name) for name in names]
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more
