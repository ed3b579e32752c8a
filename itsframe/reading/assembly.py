"""From a table, and perhaps a table of labels, to series."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from itsframe.data.columns import Floats, Mask
from itsframe.data.series import SeriesSet
from itsframe.data.windows import Track
from itsframe.errors import UsageError
from itsframe.reading import samples
from itsframe.reading.annotations import Annotations
from itsframe.reading.cleaning import Cleaner
from itsframe.reading.covariates import Covariates
from itsframe.reading.cuts import EDGES, Cuts, read_cuts
from itsframe.reading.doubts import check_midnight, check_patterns, without_totals
from itsframe.reading.identity import read_ids
from itsframe.reading.label_table import LabelTable, label_request, read_label_table
from itsframe.reading.layout import NOT_KEPT, Context, Layout, Reading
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
        self.columns, self._open_labels = table.names, open_labels
        named = [roles.named[role] for role in ("value", "uncertainty") if role in roles.named]
        numeric = [*named, *roles.time, *roles.static, *roles.measured, *roles.uncertain.values()]
        self.values = ValueParser(context, self._numbers(table, numeric), Cleaner(context.options))
        self.times = TimeParser(self.values.numbers, context)

    def read(self, positive: str | None) -> Reading:
        context, table, roles, options = self.context, self.table, self.roles, self.context.options
        time, totals = self._times_and_ids()
        self._label_table()
        cuts = read_cuts(context, self.ids, time, self.labels, self.times, self.clock)
        early, late = cuts.rows_outside(self.ids, time)
        if dropped := np.count_nonzero(early | late):
            context.notes.append(f"The cut-offs leave out {dropped:,} of {table.rows:,} rows.")

        covariates, outside = Covariates(self.ids, self.values), early | late | totals
        for name in roles.static:
            covariates.add_column(table[name], time, late | totals)
        observer = Observer(table, roles, self.ids, time, outside, self.values, covariates)
        series = samples.stretches(observer.recordings(), self.ids.names, cuts, self.clock)
        if not context.trained:
            check_patterns(context, {*self.columns, *observer.names})

        track, rows, until = None, cuts.label_row, cuts.until
        if options.window:
            series, track = self._windows(series, cuts, time, outside, positive)
            rows, until = None, series.end
        elif self.labelled:
            labels = self.annotations.of_series("label", series.recording, rows)
            series = replace(series, labels=labels)
        static = covariates.of_series(series.recording, until)
        static |= self._label_covariates(series, rows)
        series = self._with_splits(replace(series, static=static), rows)

        self.values.report()
        context.notes.insert(0, f"Columns: {roles.describe()}.")
        layout, border = self._layout(series), None
        if options.test_from is not None:
            border = self.times.point(options.test_from, "--data.test-from", self.clock)
        series = replace(series, layout=layout)
        return Reading(series, layout, context.notes, self.clock, track, border)

    def _times_and_ids(self) -> tuple[Floats, Mask]:
        """Each row's time, and whether it is a line of totals."""
        context, table, roles = self.context, self.table, self.roles
        trained = context.trained.clock if context.trained else None
        time, self.clock = self.times.parse([table[name] for name in roles.time], trained)
        if np.isnan(time).all():
            raise table[roles.time[0]].refuse(0, "is no time, and nor is any other in the column.")
        ids = read_ids(table, roles.named.get("id"), context)
        if (lost := (ids.codes == NOTHING) & ~np.isnan(time)).any():
            raise table[roles.named["id"]].refuse(lost.argmax(), NO_ID)
        if self.clock.style == "duration":
            check_midnight(table, roles, ids, time / self.clock.factor)
        table.release(*roles.time)
        self.ids, totals = without_totals(ids, time, context)
        return time, totals

    def _label_table(self) -> None:
        context, taken = self.context, self.roles.named
        self.labels: LabelTable | None = None
        self.label_times: Floats | None = None
        if self._open_labels:
            table = self._open_labels(label_request(context, self.ids))
            self.columns += table.names
            self.labels = read_label_table(
                table, context, self.ids, taken, needs_label=self.labelled
            )
            if column := self.labels.named.get("time"):
                self.label_times = self.times.beside(table[column], self.clock)
        self.annotations = Annotations(context, self.table, self.roles, self.ids, self.labels)

    def _numbers(self, table: Table, names: list[str]) -> NumberParser:
        columns = (table[name] for name in names)
        return NumberParser(columns, self.context.firm("decimal"), self.context.options.decimal)

    def _windows(
        self,
        whole: SeriesSet,
        cuts: Cuts,
        time: Floats,
        outside: Mask,
        positive: str | None,
    ) -> tuple[SeriesSet, Track | None]:
        if len(np.unique(cuts.recording)) < len(cuts.recording):
            raise UsageError("With --data.window, each id can have only one cut-off in the labels.")
        annotations, track = self.annotations, None
        label_time = self.label_times if self.labels and "label" in self.labels.named else time
        if self.labelled and annotations.source("label") and label_time is not None:
            track = annotations.track(label_time)
        timed = None if track is None else (track, annotations.classes.names)
        cut = samples.windows(self.context, self.ids, time, outside, self.clock, timed, positive)
        texts = None
        if track is not None:
            texts = Codes(annotations.classes.names, cut.label).texts()
        elif self.labelled:
            texts = annotations.of_series("label", cut.recording, None)
        series = SeriesSet(
            *(whole.recordings, cut.recording, cut.start, cut.end),
            ids=Codes(self.ids.names, cut.recording).texts(),
            labels=texts,
            notes={"time": cut.end, "reach": cut.reach},
            unit_seconds=whole.unit_seconds,
        )
        return series, track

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
            covariates.add_column(labels.table[name], self.label_times, None)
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
