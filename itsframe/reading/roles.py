"""Which column is the id, which the time, and so on."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from itsframe.errors import UsageError, suggestion
from itsframe.lengths import SECONDS
from itsframe.reading.layout import Context
from itsframe.reading.names import (
    NEVER_INPUTS,
    USUAL,
    counterpart,
    last_word,
    listed,
    matches,
    plain,
)
from itsframe.reading.table import Table

ROLES = "id", "channel", "value", "uncertainty", "label", "group", "split"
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

    def describe(self) -> str:
        taken = {role: [name] for role, name in self.named.items()} | {"time": self.time}
        taken |= {"uncertainty": list(self.uncertain.values())} if self.uncertain else {}
        taken |= {"static": self.static, "channels": self.measured}
        return "; ".join(f"{role} = {listed(names, 8)}" for role, names in taken.items() if names)


class Picker:
    """Hands out a table's columns: first those that the user named, then those of usual names."""

    def __init__(self, table: Table, context: Context, elsewhere: Collection[str] = ()) -> None:
        """A column that is asked for in one of the roles `elsewhere` may be in another table."""
        self._table, self._context, self._elsewhere = table, context, elsewhere
        self.free = [name for name in table.names if not matches(name, context.options.ignore)]

    def asked(self, role: str, wanted: str | None) -> str | None:
        if wanted is None:
            return None
        found = counterpart(wanted, self._table.names)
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
            found = [name for name in self.free if _usual_form(name, role) in tier]
            found = [name for name in found if name == "t"] or found  # T is often a temperature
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
    for role in "id", "label", "group", "split":
        if (
            not named[role]
            and role not in context.typed
            and not (role == "group" and options.group_pattern)
        ):
            named[role] = picker.usual(role)
    if named["channel"] or (
        picker.usual("channel", take=False) and (named["value"] or _has_value(picker))
    ):
        for role in "channel", "value", "uncertainty":
            named[role] = named[role] or picker.usual(role)
    roles = Roles({role: name for role, name in named.items() if name}, time, static)
    if not named["channel"]:
        _assign_wide(roles, picker, context)
    if picker.free:
        context.notes.append(f"Left out the columns {listed(picker.free, 12)}.")
    return roles


def split_column(context: Context) -> str | None:
    return None if context.options.split in ("random", "time") else context.options.split


def _usual_form(name: str, role: str) -> str:
    """`time_ms` is `time`."""
    word, whole = last_word(name), plain(name)
    return whole.removesuffix(word) or whole if role == "time" and word in SECONDS else whole


def _usual_time(picker: Picker) -> list[str]:
    if (time := picker.usual("time")) is None:
        return []
    dates = [name for name in picker.free if plain(name) == "date" and plain(time) == "time"]
    return [*picker.matching(dates), time]


def _has_value(picker: Picker) -> bool:
    """Or else a wide table has a column such as `code`; unless that is all it has, as events do."""
    return picker.usual("value", take=False) is not None or (
        len(picker.free) == 1 and plain(picker.free[0]) in ("code", "event")
    )


def _assign_wide(roles: Roles, picker: Picker, context: Context) -> None:
    """Every column left is a channel, unless its name shows that it is no measurement."""
    bookkeeping = {n for role in ("id", "label", "group", "split") for t in USUAL[role] for n in t}
    bookkeeping |= USUAL["time"][0] | USUAL["time"][1]
    include, allow = context.options.include, context.options.allow

    def is_input(name: str) -> bool:
        suspect = plain(name) in bookkeeping or NEVER_INPUTS.fullmatch(plain(name))
        return matches(name, include) if include else not suspect or matches(name, allow)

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
