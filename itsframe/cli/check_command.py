"""`itsframe check`."""

from typing import Any

from cyclopts import Group

from itsframe.authoring.subjects import CHECKED, kinds_of
from itsframe.cli.flags import PLUGIN_FILES, Command, Flag, command, option_flags
from itsframe.errors import ItsframeError, UsageError
from itsframe.registry import installed

HELP = "Check that a component keeps the contract of its kind."
FLAGS = [
    Flag("name", str, "The component, as `list` names it.", positional=True),
    Flag("kind", str, f"If several kinds have the name, one of: {', '.join(CHECKED)}."),
    PLUGIN_FILES,
]


def build(tokens: list[str]) -> Command:
    flags = list(FLAGS)
    for kind in CHECKED:
        if entries := [entry for token in tokens for entry in installed().offers(kind, token)]:
            flags += option_flags(kind, entries[0].record.options, {}, Group(kind.capitalize()))
    return command(flags, _check, HELP)


def _check(typed: dict[str, Any]) -> None:
    if "name" not in typed:
        raise UsageError("Name the component to check, as in: itsframe check sqexp_interp")
    kinds = kinds_of(typed["name"], typed.get("kind"))

    from itsframe.authoring.checks import CheckError, checks_with

    found = [c for kind in kinds for c in checks_with(typed["name"], kind, typed.get(kind, {}))]
    failed = 0
    for check in found:
        try:
            check()
            print(f"ok    {check}", flush=True)
        except CheckError as error:
            failed += 1
            print(f"FAIL  {error}".replace("\n", "\n      "), flush=True)
    if failed:
        raise ItsframeError(f"{failed} of {len(found)} checks failed.")
    print(f"All {len(found)} checks passed.")
