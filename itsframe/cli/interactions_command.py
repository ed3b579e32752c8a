"""`itsframe interactions`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from cyclopts import Group

from itsframe.cli.applying import FORCE, ONLY_FOR_TRAINING, print_table, require, tell
from itsframe.cli.flags import (
    PLUGIN_FILES,
    Command,
    Flag,
    command,
    data_flags,
    first_pass,
    option_flags,
)
from itsframe.config import DATA, PLUGIN, choose, validate_data
from itsframe.errors import UsageError
from itsframe.files import creating
from itsframe.interacting.options import DEFAULT_METHOD, InteractionOptions
from itsframe.registry import installed

HELP = "Score which channels help to predict which."
USAGE = "interactions --data FILE --out DIR"
SHOWN = 10


def build(tokens: list[str]) -> Command:
    choices = f"One of: {', '.join(installed().names('method'))}."
    method = Flag(PLUGIN, str, choices, None, "method", DEFAULT_METHOD)
    name = first_pass([method], tokens).get("method", {}).get(PLUGIN, DEFAULT_METHOD)
    options = installed().find("method", name).record.options
    flags = [
        *(method, Flag("out", Path, "The folder for edges.csv and the heat map."), FORCE),
        PLUGIN_FILES,
        *option_flags(None, InteractionOptions, {}, Group("Settings", sort_key=1)),
        *option_flags("method", options, {}, Group(f"Method {name}", sort_key=2)),
        *data_flags({}, set(ONLY_FOR_TRAINING) - {"path"}),
    ]
    return command(flags, _interactions, HELP)


def _interactions(typed: dict[str, Any]) -> None:
    require(typed, USAGE, DATA, "out")
    data, out, force = validate_data(typed.pop(DATA)), typed.pop("out"), typed.pop("force", False)
    if not data.path:
        raise UsageError(f"The command is: itsframe {USAGE}")
    method = choose("method", {PLUGIN: DEFAULT_METHOD} | typed.pop("method", {}))

    from itsframe.interacting.interactions import check_folder, score, validate_options
    from itsframe.reading.read import read_any

    options = validate_options(typed)
    check_folder(out := out.expanduser(), None if force else "--force")
    reading = read_any(data.path, data, labels=data.labels, labelled=options.per_class)
    tell(reading.notes)
    with creating(out):
        pass  # a folder that cannot be used is refused before the work is done
    with redirect_stdout(sys.stderr):
        found = score(reading.series, method, options)
    found.save(out, overwrite=force)
    rows = sorted(found.rows(), key=lambda row: -row["score"])[:SHOWN]
    cells = ([f"{v:.3f}" if k == "score" else v for k, v in row.items()] for row in rows)
    print_table(list(rows[0]), cells)
    tell([f"A step is {found.step:g}. These are links of prediction, not proof of cause."])
    tell([f"Saved in {out}"])
