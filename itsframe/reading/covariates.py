"""Static covariates: from columns, and from rows with no time."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from itsframe.data.columns import Floats, Indices, Mask, is_text
from itsframe.data.counting import by_channel
from itsframe.errors import UsageError
from itsframe.reading.identity import per_recording
from itsframe.reading.names import listed
from itsframe.reading.table import Column
from itsframe.reading.texts import NOTHING, Codes
from itsframe.reading.values import ValueParser, Values

MOST_COVARIATES = 2000
ONE_VALUE = "A static covariate has one value for each series."


@dataclass
class Covariates:
    ids: Codes
    parser: ValueParser
    columns: dict[str, NDArray[Any]] = field(default_factory=dict)
    """A value for each recording."""
    known_from: dict[str, Floats] = field(default_factory=dict)
    """When each was first recorded. A series that ends before then must not see it."""
    untimed: list[str] = field(default_factory=list)

    def add_column(self, column: Column, time: Floats | None, dropped: Mask | None) -> None:
        trained = self.parser.context.trained
        if (name := trained.covariate(column.name) if trained else column.name) is None:
            return
        codes = (
            np.zeros(len(column.cells), np.int32) if dropped is None else -dropped.astype(np.int32)
        )
        numbers, categories = self.parser.parse(column, Codes([name], codes), most_words=np.inf)
        values = numbers if categories is None else categories.codes
        known = (~np.isnan(numbers) if categories is None else values != NOTHING) & (codes == 0)
        found = per_recording(column, self.ids, values, known, ONE_VALUE)
        self._keep(name, found if categories is None else Codes(categories.names, found).texts())
        if time is not None:
            self.known_from[name] = earliest = np.full(len(self.ids.names), np.inf)
            known &= self.ids.codes != NOTHING
            np.minimum.at(earliest, self.ids.codes[known], np.nan_to_num(time[known], nan=-np.inf))

    def add_untimed(self, column: Column, rows: Indices, channels: Codes, values: Values) -> None:
        for channel, own in by_channel(channels.codes[rows]):
            name, own = channels.names[channel], rows[own]
            categories = values.categories if name in self.parser.categorical else None
            cells = values.numbers[own] if categories is None else categories.codes[own]
            found = per_recording(column, self.ids, cells, own, ONE_VALUE)
            if categories is not None:
                found = Codes(categories.names, found).texts()
            elif name in self.parser.events:
                found = np.where(np.isnan(found), "", "yes").astype(object)
            self._keep(name, found)
            self.untimed.append(name)

    def of_series(self, recording: NDArray[Any], until: Floats) -> dict[str, NDArray[Any]]:
        if self.untimed:
            note = f"Took as static covariates, from rows with no time: {listed(self.untimed)}."
            self.parser.context.notes.append(note)
        static = {name: column[recording] for name, column in sorted(self.columns.items())}
        for name, earliest in self.known_from.items():
            static[name][earliest[recording] > until] = "" if is_text(static[name]) else np.nan
        return static

    def _keep(self, name: str, values: NDArray[Any]) -> None:
        if name in self.columns:
            raise UsageError(f"The static covariate '{name}' is given in two places. Rename one.")
        if len(self.columns) == MOST_COVARIATES:
            raise UsageError(
                f"There are more static covariates than the limit of {MOST_COVARIATES:,}. Each row "
                "with no time gives one: leave some out with --data.ignore."
            )
        self.columns[name] = values
