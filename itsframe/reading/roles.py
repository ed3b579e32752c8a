"""Which column is the id, which the time, and so on."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from itsframe.errors import UsageError, suggestion
from itsframe.reading.identity import one_each
from itsframe.reading.layout import Context
from itsframe.reading.names import (
    NEVER_INPUTS,
    USUAL,
    bare,
    counterpart,
    listed,
    matches,
    plain,
)
from itsframe.reading.table import Table
from itsframe.reading.texts import NOTHING, read_codes

ROLES = "id", "channel", "value", "uncertainty", "label", "group", "split"
BOOKKEEPING = frozenset[str]().union(
    *USUAL["id"], *USUAL["label"], *USUAL["group"], *USUAL["split"], *USUAL["time"][:2]
) - {"t"}
CALENDAR = "year", "month"
ERROR_COLUMN = re.compile(r"(.+?)[\s_-]*(err|error|uncertainty)|e_(.+)", re.I)


@dataclass
class Roles:
    named: dict[str, str]
    """The column of each of `ROLES` that has one."""
    time: list[str]
    static: list[str]
    measured: list[str] = field(default_factory=list)
    """A wide table's channels."""
    uncertain: dict[str, str] = field(default_factory=dict)
    """The column of uncertainties for each of `measured` that has one."""
    other_times: list[str] = field(default_factory=list)
    """Columns that were not taken for the time, but are named like one."""

    def describe(self) -> str:
        taken = {"id": ["the file name"]} | {role: [name] for role, name in self.named.items()}
        taken |= {"time": self.time}
        taken |= {"uncertainty": list(self.uncertain.values())} if self.uncertain else {}
        taken |= {"static": self.static, "channels": self.measured}
        return "; ".join(f"{role} = {listed(names, 8)}" for role, names in taken.items() if names)


class Picker:
    """Hands out a table's columns: first those that the user named, then those of usual names."""

    def __init__(self, table: Table, context: Context, elsewhere: Collection[str] = ()) -> None:
        """A column that is asked for in one of the roles `elsewhere` may be in another table."""
        self._table, self._context, self._elsewhere = table, context, elsewhere
        self.free = [name for name in table.names if not matches(name, context.options.ignore)]
        self._roles: dict[str, str] = {}

    def asked(self, role: str, wanted: str | None) -> str | None:
        if wanted is None:
            return None
        found = counterpart(wanted, self._table.names)
        if found is None and role == "id":
            keys = [counterpart(part.strip(), self._table.names) for part in wanted.split(",")]
            found = self._table.join(list(filter(None, keys))) if all(keys) else None
        if found and {role, other := self._roles.setdefault(found, role)} not in (
            {role},
            {"id", "group"},
        ):
            raise UsageError(f"The column '{found}' cannot be both the {other} and the {role}.")
        if found is None and role in self._context.typed and role not in self._elsewhere:
            advice = suggestion(wanted, self._table.names[:40])
            raise UsageError(
                f"{self._table.name} has no column '{wanted}' for --data.{role}. {advice}"
            )
        return self._take(found)

    def matching(self, patterns: Collection[str]) -> list[str]:
        found = [name for name in self.free if matches(name, patterns)]
        self.free = [name for name in self.free if name not in found]
        return found

    def usual(self, role: str, *, take: bool = True) -> str | None:
        for tier in USUAL[role]:
            found = [n for n in self.free if (bare(n) if role == "time" else plain(n)) in tier]
            if "T" in found and len(time_like(self.free)) > 1:
                found.remove("T")  # more likely a temperature
            if len(found) > 1:
                raise UsageError(
                    f"In {self._table.name}, the {role} could be any of the columns "
                    f"{listed(found)}. Choose with --data.{role}."
                )
            if found:
                return self._take(found[0]) if take else found[0]
        return None

    def first(self) -> str | None:
        return self._take(next((name for name in self.free if "Unnamed" not in name), None))

    def _take(self, name: str | None) -> str | None:
        if name in self.free:
            self.free.remove(name)
        return name


def assign(table: Table, context: Context, *, has_label_table: bool) -> Roles:
    options = context.options
    picker = Picker(table, context, ("label", "group", "split") if has_label_table else ())
    wanted = {role: getattr(options, role) for role in ROLES} | {"split": split_column(context)}
    named = {role: picker.asked(role, wanted[role]) for role in ROLES}
    time = [name for each in options.time if (name := picker.asked("time", each))]
    static = picker.matching(options.static)

    time = time or _usual_time(picker)
    if not time:
        raise UsageError(
            f"{table.name} has no column of times among {listed(table.names, 12) or 'no columns'}. "
            "Name it with --data.time; or, if there is no header, name all with --data.columns."
        )
    for part, names in zip(table.parts, table.names_in, strict=True):
        if part.rows and not set(time) <= set(names):
            raise UsageError(
                f"{part.name} lacks the column '{time[0]}', which other files have. If it is the "
                "table of labels, pass it as --labels."
            )
    settled = context.typed | ({"group"} if options.group_pattern else set())
    for role in "id", "label", "group", "split":
        if not named[role] and role not in settled:
            named[role] = picker.usual(role)
    if not options.id and named["id"] and named["group"]:
        named["id"] = _unique_id(table, named["id"], named["group"])
    other_times = time_like(picker.free)
    if named["channel"] or _is_long(table, picker, context, has_value=bool(named["value"])):
        for role in "channel", "value", "uncertainty":
            named[role] = named[role] or picker.usual(role)
    roles = Roles(
        {role: name for role, name in named.items() if name}, time, static, other_times=other_times
    )
    if not named["channel"]:
        _assign_wide(roles, picker, context)
    if picker.free:
        context.notes.append(f"Left out the columns {listed(picker.free, 12)}.")
    return roles


def time_like(names: list[str]) -> list[str]:
    usual = frozenset(CALENDAR).union(*USUAL["time"])
    return [name for name in names if bare(name) in usual]


def split_column(context: Context) -> str | None:
    return None if context.options.split in ("random", "time") else context.options.split


def _unique_id(table: Table, id: str, person: str) -> str:
    """Trials and visits are often numbered afresh for each person."""
    if plain(id) not in USUAL["id"][1] or plain(person) not in USUAL["group"][1]:
        return id
    people = read_codes(table[person])
    _, conflict = one_each(read_codes(table[id]), people.codes, people.codes != NOTHING, NOTHING)
    return id if conflict is None else table.join([person, id])


def _usual_time(picker: Picker) -> list[str]:
    if (time := picker.usual("time")) is None:
        return []
    dates = [name for name in picker.free if plain(name) == "date" and plain(time) == "time"]
    return [*picker.matching(dates), time]


def _is_long(table: Table, picker: Picker, context: Context, *, has_value: bool) -> bool:
    """A wide table may also have a column such as `event` or `signal`."""
    trained = context.trained
    if trained and any(trained.channel(name) and plain(name) != "value" for name in picker.free):
        return False
    if (channel := picker.usual("channel", take=False)) is None:
        return False
    value = picker.usual("value", take=False)
    if not has_value and value is None:
        return picker.free == [channel] and plain(channel) in ("code", "event")
    if plain(channel) in USUAL["channel"][0]:
        return True
    if context.options.include and any(matches(n, context.options.include) for n in picker.free):
        return False
    spare = set(picker.free) - {channel, value, picker.usual("uncertainty", take=False)}
    if numeric := [
        n for n in picker.free if n in spare and _is_input(n) and table[n].starts_numeric
    ]:
        raise UsageError(
            f"In {table.name}, '{channel}' may name each row's channel, or {listed(numeric)} may "
            f"be "
            f"channels beside it. For a long table add --data.channel '{channel}'; for a wide one, "
            "name its channels with --data.include."
        )
    return True


def _is_input(name: str) -> bool:
    return plain(name) not in BOOKKEEPING and not NEVER_INPUTS.fullmatch(plain(name))


def _assign_wide(roles: Roles, picker: Picker, context: Context) -> None:
    """Every column left is a channel, unless its name shows that it is no measurement."""
    include, allow = context.options.include, context.options.allow

    def is_input(name: str) -> bool:
        return matches(name, include) if include else _is_input(name) or matches(name, allow)

    value, uncertainty = (roles.named.pop(role, None) for role in ("value", "uncertainty"))
    inputs = [value] if value else [name for name in picker.free if is_input(name)]
    for name in picker.free:
        match = ERROR_COLUMN.fullmatch(name)
        if match and (channel := counterpart(match[1] or match[3], inputs)):
            roles.uncertain[channel] = name
    inputs = [name for name in inputs if name not in roles.uncertain.values()]
    if (
        not uncertainty
        and len(inputs) == 2
        and (uncertainty := picker.usual("uncertainty")) in inputs
    ):
        inputs.remove(uncertainty)
    if uncertainty and len(inputs) != 1:
        raise UsageError(
            "One column of uncertainties cannot serve several channels. Name each after its "
            "channel, as in flux_err, and leave out --data.uncertainty."
        )
    roles.uncertain |= {inputs[0]: uncertainty} if uncertainty else {}
    roles.measured, taken = inputs, {*inputs, *roles.uncertain.values()}
    picker.free = [name for name in picker.free if name not in taken]
