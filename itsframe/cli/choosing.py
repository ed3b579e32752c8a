"""The flags of a config. They depend on the chosen plugins, so a first pass finds their names."""

from collections.abc import Iterator
from pathlib import Path

from cyclopts import Group

from itsframe.cli.flags import PLUGIN_FILES, Flag, data_flags, option_flags
from itsframe.config import DATA, PLUGIN, Layer
from itsframe.records import CHOSEN
from itsframe.registry import installed
from itsframe.settings import Settings

RUN = Group("Run", sort_key=0)
TRAINING = Group("Training", sort_key=1)
FILE_FLAGS = [
    Flag("config", Path, "A TOML file of settings. Flags override it.", RUN),
    PLUGIN_FILES._replace(group=RUN),
]


def plugin_flags(merged: Layer) -> Iterator[Flag]:
    for kind in CHOSEN:
        choices = f"One of: {', '.join(installed().names(kind))}."
        yield Flag(PLUGIN, str, choices, RUN, kind, merged.get(kind, {}).get(PLUGIN))


def config_flags(merged: Layer) -> Iterator[Flag]:
    yield from plugin_flags(merged)
    yield from option_flags(None, Settings, merged, TRAINING)
    for order, kind in enumerate((kind for kind in CHOSEN if kind in merged), start=2):
        record = installed().find(kind, merged[kind][PLUGIN]).record
        group = Group(f"{kind.capitalize()} {record.name}", sort_key=order)
        yield from option_flags(kind, record.options, merged[kind], group)
    yield from data_flags(merged.get(DATA, {}))
