"""Which of a user's series can be trained on, and how they are split."""

from collections import Counter

import numpy as np

from itsframe.data.columns import is_text
from itsframe.data.counting import contents
from itsframe.data.series import SeriesSet
from itsframe.data.splits import Split, split_in_time, stratified_split
from itsframe.data_options import DataOptions
from itsframe.errors import UsageError
from itsframe.reading.layout import Reading
from itsframe.reading.names import listed

FEWEST_GROUPS = 3  # one for each part of the split
IMBALANCE = 3


def usable(reading: Reading, options: DataOptions) -> SeriesSet:
    """Those with a label and observations, by id, so that the order of the rows never matters."""
    series, notes = reading.series, reading.notes
    if series.labels is None:
        raise UsageError(
            "The data has no labels. Name their column with --data.label, or give a table of them "
            "with --labels."
        )
    lengths, fewest = contents(series).length, options.min_observations
    reasons = {"no label": series.labels == ""}
    if fewest is None:
        known = [c != "" if is_text(c) else ~np.isnan(c) for c in series.static.values()]
        has_static = np.any(known, axis=0) & ("reach" not in series.notes)
        reasons["no observations"] = (lengths == 0) & ~has_static
        if only_static := np.count_nonzero((lengths == 0) & has_static):
            notes.append(f"{only_static:,} series have static covariates but no observations.")
    else:
        reasons[f"under {fewest} observations"] = lengths < fewest
    if "part" in series.notes and (series.notes["part"] == "").any():
        reasons["no part in the split"] = series.notes["part"] == ""
    for reason, lacking in reasons.items():
        if lacking.any():
            names = listed(dict.fromkeys(series.ids[lacking]), 3)
            notes.append(f"Left out {lacking.sum():,} series with {reason}, of the ids {names}.")
    rows = np.flatnonzero(~np.any(list(reasons.values()), axis=0))
    _, leaders, recording = np.unique(
        series.recording[rows], return_index=True, return_inverse=True
    )
    rank = series.ids[rows[leaders]].argsort().argsort()
    kept = series.take(rows[np.lexsort((series.end[rows], rank[recording]))])
    if len(kept) < 2:
        hint = " If a file holds several, name their column with --data.id." * (len(series) < 2)
        raise UsageError(
            "\n".join([*notes, f"There are too few series to train on: {len(kept)}.{hint}"])
        )
    notes += class_notes(kept)
    return kept


def class_notes(series: SeriesSet) -> list[str]:
    counts = Counter(() if series.labels is None else series.labels[series.labels != ""].tolist())
    if not counts:
        return []
    ranked = counts.most_common()
    notes = [f"Classes: {listed((f'{name} ({count:,})' for name, count in ranked), 8)}."]
    if ranked[0][1] >= IMBALANCE * ranked[-1][1]:
        notes.append(
            f"The classes are imbalanced: always answering '{ranked[0][0]}' has an accuracy of "
            f"{ranked[0][1] / counts.total():.2f}. Go by balanced_accuracy, auprc and each "
            f"class's recall."
        )
    if single := [name for name, count in ranked if count == 1]:
        notes.append(f"Classes of one series can be trained on, but not tested: {listed(single)}.")
    return notes


def split(series: SeriesSet, reading: Reading, options: DataOptions, seed: int) -> Split:
    validation, notes = options.validation_share, reading.notes
    in_time = options.split == "time" or options.test_from is not None
    if "part" in series.notes and (options.test or not in_time):
        return _given(series, validation, seed, notes)
    groups = len(series) if series.groups is None else len(set(series.groups))
    if groups < FEWEST_GROUPS and series.groups is not None and not in_time:
        if "reach" not in series.notes:
            raise UsageError(
                f"There are {groups} groups, too few to give one to each part of the split. Name "
                "another column with --data.group, or leave this one out with --data.ignore."
            )
        in_time = True
        notes.append("With too few recordings to hold one out, the split is in time.")
    if not in_time:
        rest = 1 - options.test_share
        return stratified_split(series, seed, validation=validation * rest, test=options.test_share)

    start, end = series.start, series.notes.get("reach", series.end)
    if series.groups is not None and "reach" not in series.notes:  # a group goes as a whole
        _, group = np.unique(series.groups, return_inverse=True)
        start, end = np.full(groups, np.inf), np.full(groups, -np.inf)
        np.minimum.at(start, group, series.start)
        np.maximum.at(end, group, series.end)
        start, end = start[group], end[group]
    parts = split_in_time(
        start, end, validation=validation, test=options.test_share, test_from=reading.test_from
    )
    if not len(parts.train) or not len(parts.test):
        raise UsageError(
            "A split in time needs series that end before others start, but it leaves "
            f"{len(parts.train)} for training and {len(parts.test)} for testing."
        )
    crossing = len(series) - sum(map(len, parts))
    first = reading.clock.show(start[parts.test].min())
    notes.append(f"Testing starts at {first}. Left out {crossing:,} series that cross a border.")
    return parts


def marked_split(series: SeriesSet) -> Split:
    """As the data itself marks it. Any part may be empty."""
    train, held_out, test = (np.flatnonzero(series.notes["part"] == part) for part in Split._fields)
    if series.groups is not None:
        parts = [set(series.groups[rows]) for rows in (train, held_out, test)]
        if shared := (parts[0] & parts[1]) | (parts[2] & (parts[0] | parts[1])):
            raise UsageError(
                f"The given split puts the group '{min(shared)}' on both sides, which is a leak. "
                "Correct it, or leave the group's column out with --data.ignore."
            )
    return Split(train, held_out, test)


def _given(series: SeriesSet, validation: float, seed: int, notes: list[str]) -> Split:
    train, held_out, test = marked_split(series)
    if not len(test):
        raise UsageError(
            "The given split has no series to test on. Mark some, or add --data.split random."
        )
    notes.append("The test series are as given.")
    if len(held_out):
        return Split(train, held_out, test)
    return stratified_split(series, seed, validation=validation, test=test)
