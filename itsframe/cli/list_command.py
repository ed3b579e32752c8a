"""`itsframe list`."""

import sys
from json import dumps
from typing import Annotated

from cyclopts import Parameter
from rich.console import Console
from rich.table import Table

from itsframe.errors import UsageError, suggestion
from itsframe.records import KINDS
from itsframe.registry import installed


def list_components(
    kind: Annotated[str | None, Parameter(help=f"One of: {', '.join(KINDS)}.")] = None,
    /,
    *,
    json: Annotated[bool, Parameter(help="Print JSON records.", negative=())] = False,
) -> None:
    """List the installed models, components and data sets."""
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
        table = Table("kind", "name", "summary", box=None, pad_edge=False)
        for row in rows:
            table.add_row(row["kind"], row["name"], row["summary"])
        Console(markup=False).print(table)
    for failure in installed().failures:
        print(failure, file=sys.stderr)
