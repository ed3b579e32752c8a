"""The two hooks that a plugin can implement."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pluggy

from itsframe.records import Record

hookspec = pluggy.HookspecMarker("itsframe")
hookimpl = pluggy.HookimplMarker("itsframe")

Stage = Literal["start", "epoch", "end", "abort"]


@dataclass(frozen=True)
class Event:
    stage: Stage
    values: Mapping[str, Any]
    """At `epoch`, a row of `history.csv`. At `end`, the contents of `result.json`."""
    config: Mapping[str, Any]
    folder: Path | None


class Hooks:
    @hookspec
    def itsframe_records(self) -> Iterable[Record]:
        """Return the components that this plugin offers."""
        raise NotImplementedError

    @hookspec
    def itsframe_event(self, event: Event) -> None:
        """Hear how training goes: `start`, each `epoch`, and then `end` or `abort`."""


def plugin_manager() -> pluggy.PluginManager:
    manager = pluggy.PluginManager("itsframe")
    manager.add_hookspecs(Hooks)
    return manager
