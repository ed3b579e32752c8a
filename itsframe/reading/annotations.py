"""Labels, groups and parts of the split, from whichever table or file names give them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from itsframe.data.columns import Floats, Indices, firsts, lexical_key
from itsframe.data.profile import check_class_count
from itsframe.data.windows import Track
from itsframe.reading.identity import file_groups, file_parts, per_file, per_recording
from itsframe.reading.label_table import LabelTable
from itsframe.reading.layout import Context
from itsframe.reading.names import PARTS, plain
from itsframe.reading.roles import Roles
from itsframe.reading.table import Column, Table, place
from itsframe.reading.texts import NO_LABEL, NOTHING, Codes, read_codes, settle_case

ADVICE = {
    "label": "Correct it; or, if labels change over time, cut windows with --data.window.",
    "group": "A series belongs to one group.",
    "split": "A series belongs to one part of the split.",
}


@dataclass(frozen=True)
class Annotations:
    context: Context
    table: Table
    roles: Roles
    ids: Codes
    labels: LabelTable | None

    def source(self, role: str) -> tuple[Column, Codes] | None:
        """The column that has the role, and the recording of each of its rows."""
        if self.labels and role in self.labels.named:
            return self.labels.table[self.labels.named[role]], self.labels.ids
        return (self.table[self.roles.named[role]], self.ids) if role in self.roles.named else None

    def of_series(
        self, role: str, recording: NDArray[Any], rows: Indices | None
    ) -> NDArray[Any] | None:
        """Text for each series, which may have a row of its own in the table of labels."""
        if (source := self.source(role)) is None:
            return None
        column, ids = source
        found = (
            self.classes
            if role == "label"
            else read_codes(column, NO_LABEL if role == "split" else ())
        )
        if role == "split":
            found = _parts(column, found)
        if rows is not None and ids is not self.ids:
            return Codes(found.names, found.codes[rows]).texts()
        each = per_recording(column, ids, found.codes, found.codes != NOTHING, ADVICE[role])
        return Codes(found.names, each).texts()[recording]

    @cached_property
    def classes(self) -> Codes:
        source = self.source("label")
        assert source is not None
        column, options = source[0], self.context.options
        rules = (rule.rpartition("=") for rule in options.missing)
        codes = {text for name, _, text in rules if name.casefold() == column.name.casefold()}
        found = read_codes(column, NO_LABEL | codes)
        check_class_count(len(found.names))
        # pandas writes 1 as 1.0 in any file that lacks a label.
        whole = [name.removesuffix(".0") for name in found.names]
        found = found.renamed(
            [w if w in found.names else name for w, name in zip(whole, found.names, strict=True)]
        )
        return settle_case(column, found, options.case)

    def track(self, time: Floats) -> Track:
        """The labels in time, given the time of each row of their table."""
        source = self.source("label")
        assert source is not None
        (column, ids), codes = source, self.classes.codes
        rows = np.flatnonzero((codes != NOTHING) & (ids.codes != NOTHING) & ~np.isnan(time))
        places = lexical_key(ids.codes[rows], time[rows])
        order = places.argsort(kind="stable")
        rows, places = rows[order], places[order]
        if (clash := (places[1:] == places[:-1]) & (codes[rows[1:]] != codes[rows[:-1]])).any():
            other, row = rows[clash.argmax() :][:2]
            raise column.refuse(
                row, f"conflicts with the label at the same time in {place(column.parts, other)}."
            )
        rows = rows[firsts(places)]
        return Track(ids.codes[rows], time[rows], codes[rows])

    def groups(self, recording: NDArray[Any], rows: Indices | None) -> NDArray[Any] | None:
        if pattern := self.context.options.group_pattern:
            names = file_groups(self.table.parts, pattern)
            return per_file(self.table, self.ids, names, "which are of different groups.")[
                recording
            ]
        groups = self.of_series("group", recording, rows)
        if groups is not None:  # a series of no group stands alone
            alone = groups == ""
            groups[alone] = np.array(self.ids.names, object)[recording[alone]]
        return groups

    def parts(self, recording: NDArray[Any], rows: Indices | None) -> NDArray[Any] | None:
        options = self.context.options
        by_file = file_parts(self.table.parts)
        if by_file is None or (not options.test and (options.split or self.source("split"))):
            return self.of_series("split", recording, rows)
        problem = "so it would be both trained and tested on."
        return per_file(self.table, self.ids, by_file, problem)[recording]


def _parts(column: Column, found: Codes) -> Codes:
    names = [PARTS.get(plain(name)) for name in found.names]
    if None in names:
        raise column.refuse(
            (found.codes == names.index(None)).argmax(),
            "is not train, validation or test. To draw a split instead, add --data.split random.",
        )
    return found.renamed(names)
