"""Which components a name given to `check` could mean. It is free of torch, for `--help`."""

from itsframe.errors import UsageError, suggestion
from itsframe.records import SLOTS, Kind
from itsframe.registry import installed

CHECKED: tuple[Kind, ...] = "model", *SLOTS, "dataset", "method"


def kinds_of(name: str, kind: str | None = None) -> list[Kind]:
    if kind is not None and kind not in CHECKED:
        raise UsageError(f"There are no checks of the kind '{kind}'. {suggestion(kind, CHECKED)}")
    kinds = [each for each in CHECKED if kind in (None, each)]
    if found := [each for each in kinds if installed().offers(each, name)]:
        return found
    names = {known for each in kinds for known in installed().names(each)}
    unknown = (
        f"There is no {kind or 'component'} to check named '{name}'. {suggestion(name, names)}"
    )
    raise UsageError("\n".join([unknown, *installed().failures]))
