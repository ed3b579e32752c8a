"""The second table, `--labels`. Its other columns are inputs only if the user asks."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from itsframe.errors import UsageError
from itsframe.reading.layout import Context
from itsframe.reading.names import USUAL, listed, plain
from itsframe.reading.reader import Request
from itsframe.reading.roles import Picker, split_column
from itsframe.reading.table import Table
from itsframe.reading.texts import NOTHING, Codes, look_up, read_codes

CUT_OFFS = "predictiontime", "cutoff", "cutofftime"  # taken unasked, as reading past one is a leak


@dataclass(frozen=True)
class LabelTable:
    table: Table
    ids: Codes
    """Each row's recording."""
    named: dict[str, str]
    """The columns of the id, label, group, split, time, since and until, where it has them."""
    static: list[str]


def label_request(context: Context, ids: Codes) -> Request:
    usual = {name for role in ("id", "label") for tier in USUAL[role] for name in tier}
    asked = {plain(name) for name in (context.options.id, context.options.label) if name}
    return Request(usual | asked, ids=frozenset(ids.names), unnamed=("id", "label"))


def read_label_table(
    table: Table, context: Context, ids: Codes, taken: dict[str, str], *, needs_label: bool
) -> LabelTable:
    """`taken` has the roles that the data's own columns fill."""
    options = context.options
    picker = Picker(table, context, ("id", "time", "since", "until", *taken))
    wanted = {"id": taken.get("id") or options.id, "split": split_column(context)}
    wanted |= {role: getattr(options, role) for role in ("label", "group", "since", "until")}
    named = {role: picker.asked(role, name) for role, name in wanted.items()}
    static = picker.matching(options.static)
    named["id"] = named["id"] or picker.usual("id") or picker.first()
    if not options.until:
        named["until"] = picker.asked(
            "until", next((n for n in picker.free if plain(n) in CUT_OFFS), None)
        )
    for role in "label", "group", "split":
        if not named[role] and role not in taken and role not in context.typed:
            named[role] = picker.usual(role)
    if options.window:
        named["time"] = picker.asked("time", next(iter(options.time), None)) or picker.usual("time")
    if not named["label"] and "label" not in taken and needs_label:
        if len(picker.free) != 1:
            raise UsageError(
                f"{table.name} has no column of labels among {listed(table.names, 12)}. Name it "
                "with --data.label."
            )
        named["label"] = picker.first()
    if named["id"] is None:
        raise UsageError(f"{table.name} has no column of ids.")

    found = {role: name for role, name in named.items() if name}
    columns = "; ".join(f"{role} = {name}" for role, name in found.items())
    context.notes.append(
        f"Columns of the labels: {columns}{f'; static = {listed(static, 8)}' * bool(static)}."
    )
    if picker.free:
        context.notes.append(f"Not inputs, unless named in --data.static: {listed(picker.free)}.")
    rows = _recordings(
        table, read_codes(table[named["id"]]), ids, context, by_file="id" not in taken
    )
    return LabelTable(table, rows, found, static)


def _recordings(table: Table, own: Codes, ids: Codes, context: Context, *, by_file: bool) -> Codes:
    place = {name: number for number, name in enumerate(ids.names)}

    def find(name: str) -> int:
        path = PurePosixPath(name.replace("\\", "/").removesuffix(".gz"))
        stem = str(path).removesuffix(path.suffix)
        spellings = [name, stem, path.name, path.stem] if by_file else [name]
        return next((place[spelling] for spelling in spellings if spelling in place), NOTHING)

    found = [find(name) for name in own.names]
    absent = [name for name, number in zip(own.names, found, strict=True) if number == NOTHING]
    if len(absent) == len(found):
        raise UsageError(
            f"No id in {table.name} ({listed(own.names, 3)}) is in the data "
            f"({listed(ids.names, 3)}). Ids are text, so 007 is not 7."
        )
    if absent:
        context.notes.append(f"{len(absent):,} ids of the labels have no data: {listed(absent)}.")
    return Codes(ids.names, look_up(found, own.codes, NOTHING))
