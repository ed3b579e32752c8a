"""`itsframe list`."""

import sys
from json import dumps

from itsframe.cli.applying import print_table
from itsframe.cli.flags import PLUGIN_FILES, Command, Flag, command
from itsframe.errors import UsageError, suggestion
from itsframe.records import KINDS
from itsframe.registry import installed

HELP = "List the installed models, components and data sets."
FLAGS = [
    Flag("kind", str, f"One of: {', '.join(KINDS)}.", positional=True),
    Flag("json", bool, "Print JSON records."),
    PLUGIN_FILES,
]


def build(tokens: list[str]) -> Command:
    return command(FLAGS, lambda typed: _list(**typed), HELP)


def _list(kind: str | None = None, json: bool = False) -> None:
    if kind is not None and kind not in KINDS:
        raise UsageError(f"There is no kind '{kind}'. {suggestion(kind, KINDS)}")
    entries = sorted(installed().entries, key=lambda e: (KINDS.index(e.record.kind), e.record.name))
    rows = [
        {key: getattr(entry.record, key) for key in ("kind", "name", "summary", "citation")}
        | {"package": entry.package}
        for entry in entries
        if kind in (None, entry.record.kind)
    ]
    if json:
        print(dumps(rows, indent=2))
    else:
        columns = ["kind", "name", "summary"]
        print_table(columns, ([row[name] for name in columns] for row in rows))
    for problem in installed().problems():
        print(problem, file=sys.stderr)
