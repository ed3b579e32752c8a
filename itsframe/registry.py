"""Finds the plugins, and looks their components up by name."""

import inspect
import sys
from functools import cache
from hashlib import sha256
from importlib.metadata import EntryPoint, entry_points
from importlib.util import module_from_spec, spec_from_file_location
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import NamedTuple, TypeVar

from itsframe.errors import UsageError, describe, suggestion
from itsframe.hooks import plugin_manager
from itsframe.records import Kind, Record

BUILT_IN = "itsframe"
SESSION = "python"  # stands as the package of whatever a running program registers

Plugin = TypeVar("Plugin")


class Entry(NamedTuple):
    record: Record
    package: str


class Registry:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.plugins: list[object] = []
        self.versions: dict[str, str] = {}
        self.files: dict[str, Path] = {}
        self.failures: list[str] = []

    def add(self, plugin: object, package: str) -> None:
        """Take in a class, a record, or a module or object with hooks: all of it, or nothing."""
        if isinstance(plugin, type | Record):
            records = [Record.of(plugin) if isinstance(plugin, type) else plugin]
        elif any(plugin is known for known in self.plugins):
            return
        else:
            records = _records(plugin)
            self.plugins.append(plugin)
        # A package's new record replaces its old one, so a notebook's cell can be run again.
        new = {(record.kind, record.name, package): record for record in records}
        self.entries = [
            e for e in self.entries if (e.record.kind, e.record.name, e.package) not in new
        ]
        self.entries += [Entry(record, package) for record in new.values()]

    def add_entry_point(self, entry_point: EntryPoint) -> None:
        # pluggy's own loader would let one broken plugin hide all those after it.
        package = entry_point.dist.name if entry_point.dist else entry_point.name
        try:
            self.add(entry_point.load(), package)
        except (Exception, SystemExit) as error:
            self.failures.append(f"The plugin '{package}' failed to load: {describe(error)}")
        if entry_point.dist:
            self.versions[package] = entry_point.dist.version

    def add_file(self, path: Path) -> None:
        spec = spec_from_file_location(f"_itsframe_file_{path.stem}", path)
        if not path.is_file() or spec is None or spec.loader is None:
            raise UsageError(f"The plugin {path} must be an existing .py file.")
        earlier = sys.modules.get(spec.name)
        module = sys.modules[spec.name] = module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
            self.add(module, path.name)
        except (Exception, SystemExit) as error:
            raise UsageError(f"The plugin {path} failed to load: {describe(error)}") from error
        self.plugins = [plugin for plugin in self.plugins if plugin is not earlier]
        self.files[path.name] = path
        self.versions[path.name] = f"sha256:{sha256(path.read_bytes()).hexdigest()[:16]}"

    def names(self, kind: Kind) -> list[str]:
        return sorted({entry.record.name for entry in self.entries if entry.record.kind == kind})

    def offers(self, kind: Kind, name: str) -> list[Entry]:
        """The entries that a name, or `package/name`, could mean."""
        package, _, name = name.rpartition("/")
        found = (e for e in self.entries if (e.record.kind, e.record.name) == (kind, name))
        return [entry for entry in found if package in ("", entry.package)]

    def find(self, kind: Kind, name: str) -> Entry:
        found = self.offers(kind, name)
        if not found:
            unknown = f"There is no {kind} named '{name}'. {suggestion(name, self.names(kind))}"
            raise UsageError("\n".join([unknown, *self.failures]))
        if len(found) > 1:
            raise UsageError(_clash(found))
        return found[0]

    def qualify(self, kind: Kind, name: str, *packages: str) -> str:
        """The shortest name for the component of the first of `packages` that offers one."""
        owners = [entry.package for entry in self.offers(kind, name)]
        return next((f"{p}/{name}" for p in packages if p in owners and len(owners) > 1), name)

    def name_of(self, component: type, kind: Kind) -> str:
        """The name that selects a class, which is registered if it is new."""
        if not any(entry.record.target is component for entry in self.entries):
            self.add(component, SESSION)
        record, package = next(e for e in self.entries if e.record.target is component)
        if record.kind != kind:
            raise UsageError(f"{component.__name__} is a {record.kind}, not a {kind}.")
        return self.qualify(kind, record.name, package)

    def require(self, kind: Kind, name: str, package: str, user: str) -> str:
        """The name that now selects what a saved model, `user`, was made with."""
        name = name.rpartition("/")[2]
        owners = {entry.package for entry in self.offers(kind, name)}
        # A class may since have become a file or a package, but it has not become a built-in.
        if package in owners or owners - {BUILT_IN}:
            return self.qualify(kind, name, package, *owners - {BUILT_IN})
        if package == SESSION:
            remedy = "Pass its class to itsframe.register, or the class's file to --plugin."
        elif package.endswith(".py"):
            remedy = f"Load it with --plugin {package}, or itsframe.register('{package}')."
        else:
            remedy = f"Install or upgrade the package '{package}'."
        raise UsageError("\n".join([f"{user} needs the {kind} '{name}'. {remedy}", *self.failures]))

    def problems(self) -> list[str]:
        names = dict.fromkeys((entry.record.kind, entry.record.name) for entry in self.entries)
        offers = (self.offers(kind, name) for kind, name in names)
        return [*self.failures, *(_clash(found) for found in offers if len(found) > 1)]


def _records(plugin: object) -> list[Record]:
    """What its hook returns. A module without that hook offers each component that it defines."""
    manager = plugin_manager()
    manager.register(plugin)
    manager.check_pending()  # finds a misspelt hook
    if answers := manager.hook.itsframe_records():
        records = list(answers[0])
        if not all(isinstance(record, Record) for record in records):
            raise TypeError("itsframe_records must return itsframe.Record objects")
        if len({(record.kind, record.name) for record in records}) < len(records):
            raise ValueError("two of its records have the same kind and name")
        return records
    members = vars(plugin).values() if isinstance(plugin, ModuleType) else ()
    own = [m for m in members if isinstance(m, type) and inspect.getmodule(m) is plugin]
    components = [member for member in own if hasattr(member, "plugin_kind")]
    # An abstract class is a base only if it has heirs. Otherwise it is a mistake, to be shown.
    records = [
        Record.of(c) for c in components if not (inspect.isabstract(c) and c.__subclasses__())
    ]
    if not records and not manager.hook.itsframe_event.get_hookimpls():
        raise ValueError("it defines no component, and no hook marked with @itsframe.hookimpl")
    return records


def _clash(found: list[Entry]) -> str:
    kind, name = found[0].record.kind, found[0].record.name
    owners = " and ".join(f"'{entry.package}'" for entry in found)
    choices = " or ".join(f"{entry.package}/{name}" for entry in found)
    return f"The {kind} '{name}' is offered by {owners}. Choose one as {choices}."


@cache
def installed() -> Registry:
    registry = Registry()
    for entry_point in entry_points(group="itsframe"):
        registry.add_entry_point(entry_point)
    return registry


def register(plugin: Plugin) -> Plugin:
    """Make a plugin known to this process, and return it, so that this can decorate a class.

    It may be a class, a `Record`, the path of a Python file, or a module or object with hooks.
    """
    if isinstance(plugin, str | PathLike):
        installed().add_file(Path(plugin).expanduser())
    else:
        installed().add(plugin, SESSION)
    return plugin
