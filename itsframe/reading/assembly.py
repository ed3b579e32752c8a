"""From a table, and perhaps a table of labels, to series."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from itsframe.data.columns import Floats
from itsframe.data.series import SeriesSet
from itsframe.data.windows import Track
from itsframe.errors import UsageError
from itsframe.reading import samples
from itsframe.reading.annotations import Annotations
from itsframe.reading.covariates import Covariates
from itsframe.reading.cuts import EDGES, Cuts, read_cuts
from itsframe.reading.identity import read_ids
from itsframe.reading.label_table import LabelTable, label_request, read_label_table
from itsframe.reading.layout import NOT_KEPT, Context, Layout, Reading
from itsframe.reading.names import matches
from itsframe.reading.numbers import NumberParser
from itsframe.reading.observations import NO_ID, Observer
from itsframe.reading.reader import Request
from itsframe.reading.roles import assign
from itsframe.reading.table import Table
from itsframe.reading.texts import NOTHING, Codes
from itsframe.reading.times import TimeParser
from itsframe.reading.values import ValueParser


class Assembly:
    """Each step leaves what the later ones need on `self`."""

    def __init__(
        self,
        table: Table,
        open_labels: Callable[[Request], Table] | None,
        context: Context,
        *,
        labelled: bool,
    ) -> None:
        if not table.rows:
            raise UsageError(f"{table.name} holds no rows.")
        self.table, self.context, self.labelled = table, context, labelled
        self.roles = roles = assign(table, context, has_label_table=open_labels is not None)
        self.ids = read_ids(table, roles.named.get("id"), context)
        self.labels: LabelTable | None = None
        if open_labels:
            second = open_labels(label_request(context, self.ids))
            self.labels = read_label_table(
                second, context, self.ids, roles.named, needs_label=labelled
            )
        self.annotations = Annotations(context, table, roles, self.ids, self.labels)

        named = [roles.named[role] for role in ("value", "uncertainty") if role in roles.named]
        numeric = [*named, *roles.time, *roles.static, *roles.measured, *roles.uncertain.values()]
        self.values = ValueParser(context, self._numbers(table, numeric))
        options = context.options
        self.times = TimeParser(
            self.values.numbers, context.firm("dates"), options.dates, options.time_unit
        )

    def read(self, positive: str | None) -> Reading:
        context, table, roles, ids = self.context, self.table, self.roles, self.ids
        like = context.trained.clock if context.trained else None
        time, self.clock = self.times.parse([table[name] for name in roles.time], like)
        if np.isnan(time).all():
            raise table[roles.time[0]].refuse(0, "is no time, and nor is any other in the column.")
        if (lost := (ids.codes == NOTHING) & ~np.isnan(time)).any():
            raise table[roles.named["id"]].refuse(lost.argmax(), NO_ID)
        table.release(*roles.time)

        cuts = read_cuts(context, ids, time, self.labels, self.times, self.clock)
        early, late = cuts.rows_outside(ids, time)
        if dropped := np.count_nonzero(outside := early | late):
            context.notes.append(f"The cut-offs leave out {dropped:,} of {table.rows:,} rows.")
        covariates = Covariates(ids, self.values)
        for name in roles.static:
            covariates.add_column(table[name], time, late)
        flat = Observer(table, roles, ids, time, outside, self.values, covariates).recordings()

        series, track, until = (
            samples.stretches(flat, ids.names, cuts, self.clock),
            None,
            cuts.until,
        )
        if context.options.window:
            series, track = self._windows(series, cuts, time, outside, positive)
            until = series.end
        elif self.labelled:
            labels = self.annotations.of_series("label", series.recording, cuts.label_row)
            series = replace(series, labels=labels)
        rows = None if context.options.window else cuts.label_row
        static = covariates.of_series(series.recording, until) | self._label_covariates(
            series, rows
        )
        series = self._with_splits(replace(series, static=static), rows)
        self._check_static(static)
        self.values.report()
        context.notes.insert(
            0, f"Columns: {'id = the file name; ' * ('id' not in roles.named)}{roles.describe()}."
        )
        border = context.options.test_from
        test_from = (
            None if border is None else self.times.point(border, "--data.test-from", self.clock)
        )
        layout = self._layout(series)
        return Reading(
            replace(series, layout=layout), layout, context.notes, self.clock, track, test_from
        )

    def _numbers(self, table: Table, names: list[str]) -> NumberParser:
        columns = (table[name] for name in names)
        return NumberParser(columns, self.context.firm("decimal"), self.context.options.decimal)

    def _windows(
        self,
        whole: SeriesSet,
        cuts: Cuts,
        time: Floats,
        outside: NDArray[np.bool_],
        positive: str | None,
    ) -> tuple[SeriesSet, Track | None]:
        if len(np.unique(cuts.recording)) < len(cuts.recording):
            raise UsageError("With --data.window, each id can have only one cut-off in the labels.")
        annotations, labels, track = self.annotations, self.labels, None
        if self.labelled and labels and "label" in labels.named:
            if "time" in labels.named:
                track = annotations.track(
                    self.times.parse([labels.table[labels.named["time"]]], self.clock)[0]
                )
        elif self.labelled and "label" in self.roles.named:
            track = annotations.track(time)
        timed = None if track is None else (track, annotations.classes.names)
        cut = samples.windows(self.context, self.ids, time, outside, self.clock, timed, positive)
        texts = None
        if track is not None:
            texts = Codes(annotations.classes.names, cut.label).texts()
        elif self.labelled:
            texts = annotations.of_series("label", cut.recording, None)
        names, notes = (
            Codes(self.ids.names, cut.recording).texts(),
            {"time": cut.end, "reach": cut.reach},
        )
        stretch: dict[str, Any] = {"recording": cut.recording, "start": cut.start, "end": cut.end}
        return replace(whole, **stretch, ids=names, labels=texts, notes=notes), track

    def _label_covariates(
        self, series: SeriesSet, rows: NDArray[Any] | None
    ) -> dict[str, NDArray[Any]]:
        if not (labels := self.labels):
            return {}
        # A series with a row of its own takes its covariates from that row.
        own_rows = Codes([""] * labels.table.rows, np.arange(labels.table.rows, dtype=np.int32))
        parser = replace(self.values, numbers=self._numbers(labels.table, labels.static))
        covariates = Covariates(labels.ids if rows is None else own_rows, parser)
        for name in labels.static:
            covariates.add_column(labels.table[name], None, None)
        return covariates.of_series(series.recording if rows is None else rows, series.end)

    def _with_splits(self, series: SeriesSet, rows: NDArray[Any] | None) -> SeriesSet:
        if not self.labelled:
            return series
        groups = self.annotations.groups(series.recording, rows)
        if groups is None and len(np.unique(series.recording)) < len(series):
            groups = series.ids  # series of one recording are not independent
        parts = self.annotations.parts(series.recording, rows)
        return replace(
            series,
            groups=groups,
            notes={**series.notes, **({} if parts is None else {"part": parts})},
        )

    def _check_static(self, static: dict[str, Any]) -> None:
        names = [*static, *self.context.options.ignore]
        for pattern in self.context.firm("static") or ():
            if not self.context.trained and not any(matches(name, [pattern]) for name in names):
                raise UsageError(f"No column matches --data.static '{pattern}'.")

    def _layout(self, series: SeriesSet) -> Layout:
        second = self.labels.named if self.labels else {}
        options = self.context.options.model_dump(
            mode="json", exclude_defaults=True, exclude=NOT_KEPT
        )
        options |= {role: name for role, name in self.roles.named.items() if role != "split"}
        options |= {edge: second[edge] for edge in EDGES if edge in second}
        options |= {
            "time": self.roles.time,
            "dates": self.times.order,
            "decimal": self.values.numbers.mark,
        }
        return Layout(
            options={name: value for name, value in options.items() if value is not None},
            clock=self.clock,
            channels=series.recordings.channels,
            static=tuple(series.static),
            categorical=tuple(sorted(self.values.categorical)),
            events=tuple(sorted(self.values.events)),
            cut_columns=tuple(second[edge] for edge in EDGES if edge in second),
        )
