"""Finds the installed plugins and looks their components up by name."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points

import pluggy

from itsframe.errors import UsageError, suggestion
from itsframe.records import Hooks, Kind, Record


@dataclass(frozen=True)
class Entry:
    record: Record
    package: str


class Registry:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.failures: list[str] = []
        self._manager = pluggy.PluginManager("itsframe")
        self._manager.add_hookspecs(Hooks)

    def add(self, plugin: object, package: str) -> None:
        """Take in the records of a module or object that implements `itsframe_records`."""
        others = self._manager.get_plugins()
        self._manager.register(plugin)
        ask = self._manager.subset_hook_caller("itsframe_records", remove_plugins=others)
        records = [record for answer in ask() for record in answer]
        if not all(isinstance(record, Record) for record in records):
            raise TypeError("itsframe_records must return itsframe.Record objects")
        self.entries += [Entry(record, package) for record in records]

    def add_entry_point(self, entry_point: EntryPoint) -> None:
        # pluggy's own loader would let one broken plugin hide all those after it.
        package = entry_point.dist.name if entry_point.dist else entry_point.name
        try:
            self.add(entry_point.load(), package)
        except Exception as error:
            self.failures.append(
                f"The plugin '{package}' failed to load: {type(error).__name__}: {error}"
            )

    def names(self, kind: Kind) -> list[str]:
        return sorted(entry.record.name for entry in self.entries if entry.record.kind == kind)

    def find(self, kind: Kind, name: str) -> Entry:
        found = [e for e in self.entries if (e.record.kind, e.record.name) == (kind, name)]
        if not found:
            unknown = f"There is no {kind} named '{name}'. {suggestion(name, self.names(kind))}"
            raise UsageError("\n".join([unknown, *self.failures]))
        if len(found) > 1:
            owners = " and ".join(f"'{entry.package}'" for entry in found)
            raise UsageError(f"The {kind} '{name}' is offered by {owners}. Uninstall one of them.")
        return found[0]


@cache
def installed() -> Registry:
    registry = Registry()
    for entry_point in entry_points(group="itsframe"):
        registry.add_entry_point(entry_point)
    return registry
