"""A long or a wide table's rows as observations."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from itsframe.data.columns import Floats, Indices, Mask
from itsframe.data.recordings import Recordings
from itsframe.errors import UsageError
from itsframe.reading.covariates import Covariates
from itsframe.reading.doubts import check_repeats
from itsframe.reading.layout import Context
from itsframe.reading.names import listed, matches
from itsframe.reading.roles import Roles
from itsframe.reading.table import Column, Table, place
from itsframe.reading.texts import NOTHING, Codes, look_up, read_codes, settle_case
from itsframe.reading.values import ValueParser, Values

MOST_CHANNELS = 100_000
NO_ID = "cannot be an id, but the row holds data. Give every row its id."


class Entries(NamedTuple):
    """Observations, and the rows that they are from. Where `value` is NaN there is none."""

    rows: Indices | slice
    channels: Codes
    value: Floats
    uncertainty: Floats | None


@dataclass
class Observer:
    table: Table
    roles: Roles
    ids: Codes
    time: Floats
    outside: Mask
    """The rows that --data.since and --data.until drop, and lines of totals."""
    parser: ValueParser
    covariates: Covariates
    names: set[str] = field(default_factory=set)
    """Of all the channels that a long table has."""
    _unknown: set[str] = field(default_factory=set)

    @property
    def context(self) -> Context:
        return self.parser.context

    def recordings(self) -> Recordings:
        entries = self._long() if "channel" in self.roles.named else self._wide()
        rows, channels, value, uncertainty = entries
        present = np.zeros(len(channels.names) + 1, bool)
        present[channels.codes[~np.isnan(value)]] = True
        names = [n if seen else None for n, seen in zip(channels.names, present, strict=False)]
        if trained := self.context.trained:
            self._unknown |= {name for name in names if name and not trained.channel(name)}
            names = [name and trained.channel(name) for name in names]
        ordered = {name: n for n, name in enumerate(sorted(set(filter(None, names))))}
        check_channel_count(len(ordered))
        channel = look_up(
            [ordered.get(name or "", NOTHING) for name in names], channels.codes, NOTHING
        )
        value[channel == NOTHING] = np.nan
        self._report_unknown(bool(ordered))

        recording, count = self.ids.codes[rows], int(np.count_nonzero(~np.isnan(value)))
        flat = Recordings.from_observations(
            len(self.ids.names),
            list(ordered) or [""],
            recording=recording.clip(0) if recording.min(initial=0) < 0 else recording,
            channel=channel.clip(0, out=channel),
            time=self.time[rows],
            value=value,
            uncertainty=uncertainty,
        )
        check_repeats(count - len(flat.time), count, self.roles, self.context)
        return flat

    def _long(self) -> Entries:
        named, table, options = self.roles.named, self.table, self.context.options
        channels = read_codes(table[named["channel"]])
        check_channel_count(len(channels.names))
        self.names.update(channels.names)
        nameless = (channels.codes == NOTHING) & ~np.isnan(self.time)
        if not self.context.trained:
            channels = settle_case(table[named["channel"]], channels, options.case)
        kept = [name if self._is_wanted(name) else None for name in channels.names]
        if left := [name for name, it in zip(channels.names, kept, strict=True) if it is None]:
            self.context.notes.append(f"Left out the channels {listed(left)}.")
        channels = channels.renamed([name and self._as_trained(name) for name in kept])
        channels.codes[self.outside] = NOTHING

        column = table[named.get("value", named["channel"])]
        if "value" in named:
            values = self.parser.parse(column, channels)
            if (lost := nameless & ~np.isnan(values.numbers)).any():
                first = place(table.parts, lost.argmax())
                self.context.notes.append(
                    f"Left out {lost.sum():,} values of no channel, as in {first}."
                )
        else:
            values = Values(np.full(table.rows, np.nan))
        self.parser.mark_events(values, channels)
        entries = self._entries(column, channels, values, named.get("uncertainty"))
        table.release(named["channel"], named.get("value"), named.get("uncertainty"))
        return entries

    def _wide(self) -> Entries:
        names: list[str] = []
        parts = [(np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0), np.empty(0))]
        dates = []
        codes = np.where(self.outside, np.int32(NOTHING), np.int32(0))
        for given in self.roles.measured:
            column = self.table[given]
            if (name := self._as_trained(given)) is None:
                continue
            if self.parser.holds_dates(column, name):
                dates.append(given)
                continue
            values = self.parser.parse(column, channels := Codes([name], codes))
            found = self._entries(column, channels, values, self.roles.uncertain.get(given))
            rows = np.flatnonzero(~np.isnan(found.value))
            errors = (
                np.full(len(rows), np.nan) if found.uncertainty is None else found.uncertainty[rows]
            )
            channel = found.channels.codes[rows] + len(names)
            parts.append(
                (rows, channel, found.value[rows], errors if self.roles.uncertain else errors[:0])
            )
            names += found.channels.names
            self.table.release(given)
        if dates:
            self.context.notes.append(f"Left out the columns {listed(dates)}, which hold dates.")
            self.roles.measured = [name for name in self.roles.measured if name not in dates]
        rows, channel, value, errors = map(np.concatenate, zip(*parts, strict=True))
        return Entries(rows, Codes(names, channel), value, errors if self.roles.uncertain else None)

    def _entries(
        self, column: Column, channels: Codes, values: Values, errors: str | None
    ) -> Entries:
        """Rows with no time go to the covariates, and each category becomes a channel of events."""
        numbers, categories = values
        numbers[channels.codes == NOTHING] = np.nan
        given = ~np.isnan(numbers)
        if categories is not None:
            given |= categories.codes != NOTHING
        if (lost := given & (self.ids.codes == NOTHING)).any():
            raise self.table[self.roles.named["id"]].refuse(lost.argmax(), NO_ID)
        if (untimed := given & np.isnan(self.time)).any():
            self._take_untimed(column, channels, values, untimed, timed=given & ~untimed)
            numbers[untimed] = np.nan
        if categories is not None:
            pairs, codes = channels.paired(categories)
            check_channel_count(len(pairs))
            names = [f"{channels.names[a]}={categories.names[b]}" for a, b in pairs]
            numbers[rows := (codes != NOTHING) & ~untimed] = 1
            merged = np.where(rows, len(channels.names) + codes, channels.codes)
            channels = Codes([*channels.names, *names], merged)
        uncertainty = self.parser.numbers.strictly(self.table[errors]) if errors else None
        return Entries(slice(None), channels, numbers, uncertainty)

    def _take_untimed(
        self, column: Column, channels: Codes, values: Values, untimed: Mask, timed: Mask
    ) -> None:
        """Of a channel that otherwise has times, such a row is a measurement that lost its own."""
        if trained := self.context.trained:
            static = [trained.covariate(name) is not None for name in channels.names]
        else:
            static = (channels.tally(timed) == 0).tolist()
        is_static = channels.rows_of(static)
        self.covariates.add_untimed(column, np.flatnonzero(untimed & is_static), channels, values)
        if (lost := untimed & ~is_static).any():
            first = place(column.parts, lost.argmax())
            self.context.notes.append(
                f"Left out {lost.sum():,} values of '{column.name}' with no time, as in {first}."
            )

    def _is_wanted(self, name: str) -> bool:
        options = self.context.options
        return not matches(name, options.ignore) and matches(name, options.include or ["*"])

    def _as_trained(self, name: str) -> Any:
        if (trained := self.context.trained) is None:
            return name
        if (known := trained.channel(name) or trained.covariate(name)) is None:
            self._unknown.add(name)
        return known

    def _report_unknown(self, any_known: bool) -> None:
        if not self._unknown or self.context.trained is None:
            return
        unknown = listed(sorted(self._unknown))
        if not any_known:
            raise UsageError(
                f"The model knows the channels {listed(self.context.trained.channels)}, but "
                f"{self.table.name} has {unknown}. Channels are matched by name."
            )
        self.context.notes.append(f"Skipped channels that the model does not know: {unknown}.")


def check_channel_count(count: int) -> None:
    if count > MOST_CHANNELS:
        raise UsageError(
            f"There are {count:,} channels, and the limit is {MOST_CHANNELS:,}. Is --data.channel "
            "the right column?"
        )
