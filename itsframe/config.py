"""Turns layers of settings (recipe, TOML file, flags) into one validated config."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import NoneType
from typing import Any, TypeVar, get_args

import tomli_w
from pydantic import ValidationError

from itsframe.data_options import DataOptions
from itsframe.errors import UsageError, suggestion
from itsframe.model_options import SweepOptions
from itsframe.records import CHOSEN, SLOTS, Kind, Options, Record
from itsframe.registry import BUILT_IN, installed
from itsframe.settings import Settings

FORMAT_VERSION = 1
PLUGIN = "plugin"  # the key that names a table's plugin: data sets need `name` for themselves
DATA = "data"
DATA_KEYS = {"labels": "labels", "test_data": "test"}  # keys of `data` that may stand beside it
PATHS = "path", "labels", "test"
NOT_THE_RUN = "device", "threads", "table_megabytes", "logger"  # only how it is carried out
NONE = "none"  # TOML has no null

Layer = Mapping[str, Any]
AnyOptions = TypeVar("AnyOptions", bound=Options)


@dataclass(frozen=True)
class Choice:
    """The plugin in one slot, with its options."""

    record: Record
    options: Options
    package: str
    name: str
    """The record's name, after its package's if another package has that name too."""

    def build(self, *arguments: Any) -> Any:
        component = self.record.load()
        if lacking := sorted(getattr(component, "__abstractmethods__", ())):
            raise UsageError(
                f"The {self.record.kind} '{self.name}' does not implement `{lacking[0]}`."
            )
        return component(self.options, *arguments)


@dataclass(frozen=True)
class Config:
    settings: Settings
    choices: Mapping[Kind, Choice]
    data: DataOptions | None = None
    """The user's own files, which stand in place of a data set."""

    @property
    def data_name(self) -> str:
        if self.data is None:
            return self.choices["dataset"].record.name
        return self.data.path[0].name.partition(".")[0] or DATA

    @property
    def versions(self) -> dict[str, str]:
        """Of the plugins that decide its result."""
        used = {BUILT_IN, *(c.package for k, c in self.choices.items() if k not in NOT_THE_RUN)}
        return {
            name: number for name, number in sorted(installed().versions.items()) if name in used
        }

    def to_dict(self) -> dict[str, Any]:
        """Every value spelled out, so that a later change of defaults does not change the run."""
        tables: dict[str, Any] = {
            kind: {PLUGIN: choice.name} | choice.options.model_dump(mode="json")
            for kind, choice in self.choices.items()
        }
        if self.data:
            tables[DATA] = self.data.model_dump(mode="json", exclude_none=True)
        return {**self.settings.model_dump(mode="json", exclude_none=True), **tables}

    def to_toml(self) -> str:
        layer = self.to_dict()
        for kind in self.choices:
            layer[kind] = {k: NONE if v is None else v for k, v in layer[kind].items()}
        return tomli_w.dumps({"format_version": FORMAT_VERSION} | layer)


def identity(config: Layer) -> dict[str, Any]:
    """What makes a run the run it is: not how it is carried out, nor where its files lie."""
    # Without those that are unset, a new optional setting leaves every finished run its key.
    own = {k: v for k, v in config.items() if k not in NOT_THE_RUN and v is not None}
    if DATA in own:
        own[DATA] = {key: value for key, value in own[DATA].items() if key not in PATHS}
    for kind in own.keys() & CHOSEN:  # a built-in is the same whoever else has its name
        own[kind] = {**own[kind], PLUGIN: own[kind][PLUGIN].removeprefix(f"{BUILT_IN}/")}
    return own


def with_options(config: Config, options: Layer) -> Config:
    return resolve(config.to_dict(), *map(nested, options.items()))


def nested(option: tuple[str, Any]) -> Layer:
    """The layer that sets a dotted name, such as `receptor.width`, to a value."""
    table, _, key = option[0].rpartition(".")
    return {table: {key: option[1]}} if table else {key: option[1]}


def resolve(*layers: Layer, with_data: bool = True) -> Config:
    """Validate the layers, of which later ones override earlier ones."""
    merged = merge(*layers)
    tables = {kind: merged.pop(kind) for kind in CHOSEN if kind in merged}
    data = validate_data(merged.pop(DATA)) if DATA in merged else None
    if data and not data.path:
        raise UsageError(
            "--labels, --test-data and --data.* describe files, but no --data gives any."
        )
    if not with_data:
        del tables["dataset"]
    choices = {kind: choose(kind, table) for kind, table in tables.items()}
    records = {kind: choice.record for kind, choice in choices.items()}
    for record in records.values():
        if record.objection and (reason := record.objection(records)):
            raise UsageError(f"The {record.kind} '{record.name}' cannot be used here: {reason}")
    settings, model = validate(Settings, merged, None, "A run"), choices["model"]
    if settings.truncation and not isinstance(model.options, SweepOptions):
        raise UsageError(
            f"--truncation is for sweeps such as gru_d, and '{model.name}' is not one."
        )
    return Config(settings, choices, data)


def choose(kind: Kind, table: str | type | Layer) -> Choice:
    """A plugin from its name, its class, or a table of either and its options."""
    options = _table(kind, table)
    if PLUGIN not in options:
        raise UsageError(f"There are options for a {kind}, but no --{kind} is chosen.")
    record, package = installed().find(kind, options.pop(PLUGIN))
    valid = validate(record.options, options, kind, f"The {kind} '{record.name}'")
    return Choice(record, valid, package, installed().qualify(kind, record.name, package))


def validate_data(table: Layer) -> DataOptions:
    return validate(DataOptions, table, DATA, "The data")


def merge(*layers: Layer) -> dict[str, Any]:
    """Stack the layers on the model's recipe. Every kind in the result names its plugin."""
    defaults = _qualified(normalise({"model": "cat", "dataset": "mpi"}), BUILT_IN)
    stack = [defaults, *map(normalise, layers)]
    models: list[str] = []  # the model in force at each layer
    for layer in stack:
        table = layer.get("model", {})
        models.append(table[PLUGIN] if PLUGIN in table else models[-1])
    recipe = _recipe(models[-1])

    merged = dict(recipe)
    for layer, model in zip(stack, models, strict=True):
        # Where a layer only repeats the recipe of a model that a later one replaced, it gives way.
        replaced = _recipe(model) if model != models[-1] else {}
        own_files, dataset = "path" in layer.get(DATA, {}), "dataset" in layer
        if own_files and dataset:
            raise UsageError("Give --data or --dataset, but not both.")
        if own_files or dataset:
            merged.pop("dataset" if own_files else DATA, None)
        if "epochs" in layer:  # or else a quick trial of a converging config would not be quick
            merged.pop("converge_within", None)
        for key, value in layer.items():
            if key == DATA:
                merged[key] = merged.get(key, {}) | value
            elif key not in CHOSEN:
                merged[key] = value
            elif key not in replaced or not _is_superseded(value, replaced[key], recipe.get(key)):
                merged[key] = _overlay(merged.get(key, {}), value)

    for slot in SLOTS:
        if slot in merged and slot not in recipe:
            slots = ", ".join(name for name in SLOTS if name in recipe) or "none"
            raise UsageError(f"The model '{models[-1]}' has no {slot}. Its slots are: {slots}.")
    for kind in CHOSEN:
        if kind in merged and PLUGIN not in merged[kind]:
            raise UsageError(f"There are options for a {kind}, but no --{kind} is chosen.")
    return merged


def _recipe(model: str) -> dict[str, Any]:
    record, package = installed().find("model", model)
    return _qualified(normalise(record.recipe), package)


def _qualified(layer: dict[str, Any], package: str) -> dict[str, Any]:
    """A package means its own components, or else the built-ins, whoever shares their names."""
    for kind in CHOSEN:
        if PLUGIN in (table := layer.get(kind, {})):
            table[PLUGIN] = installed().qualify(kind, table[PLUGIN], package, BUILT_IN)
    return layer


def _is_superseded(table: Layer, old: Layer, new: Layer | None) -> bool:
    return old != new and table.get(PLUGIN, old[PLUGIN]) == old[PLUGIN]


def _overlay(below: Layer, above: Layer) -> dict[str, Any]:
    """Options belong to a plugin, so choosing another one starts afresh."""
    same_plugin = PLUGIN not in above or above[PLUGIN] == below.get(PLUGIN)
    return {**below, **above} if same_plugin else dict(above)


def normalise(layer: Layer) -> dict[str, Any]:
    """Spell keys with underscores, expand `policy = "random"` into a table, and name classes."""
    normal = _with_underscores(layer)
    given = normal.pop(DATA, None)
    if hasattr(given, "shape"):
        raise UsageError("A run reads files. For a frame or an array, use itsframe.ITSClassifier.")
    data = _with_underscores(given) if isinstance(given, Mapping) else {"path": given}
    data |= {inner: normal.pop(outer) for outer, inner in DATA_KEYS.items() if outer in normal}
    if data := {key: value for key, value in data.items() if value is not None}:
        normal[DATA] = data
    for kind in CHOSEN:
        if normal.get(kind) is None:
            normal.pop(kind, None)
        else:
            normal[kind] = _table(kind, normal[kind])
    return normal


def _table(kind: Kind, given: object) -> dict[str, Any]:
    table = {PLUGIN: given} if isinstance(given, str | type) else given
    if not isinstance(table, Mapping) or not isinstance(table.get(PLUGIN, ""), str | type):
        raise UsageError(f"'{kind}' must be a name or a table of options, not {given!r}.")
    normal = _with_underscores(table)
    if isinstance(plugin := normal.get(PLUGIN), type):
        normal[PLUGIN] = installed().name_of(plugin, kind)
    return normal


def _with_underscores(layer: Layer) -> dict[str, Any]:
    return {key.replace("-", "_"): value for key, value in layer.items()}


def validate(
    schema: type[AnyOptions], values: Layer, table: str | None, subject: str
) -> AnyOptions:
    nullable = [k for k, f in schema.model_fields.items() if NoneType in get_args(f.annotation)]
    nulls = {key: None for key in nullable if values.get(key) == NONE}
    try:
        return schema.model_validate({**values, **nulls})
    except ValidationError as error:
        # A value that fits no member of a union is reported once for each.
        problems = {problem["loc"][:1]: problem for problem in error.errors()}
        lines = (_explain(problem, schema, table, subject) for problem in problems.values())
        raise UsageError("\n".join(lines)) from None


def _explain(problem: Layer, schema: type[Options], table: str | None, subject: str) -> str:
    reason = problem["msg"].removeprefix("Value error, ")
    if not problem["loc"]:
        return f"{subject}: {reason}."
    key = problem["loc"][0]
    flag = flag_name(table, key)
    match problem["type"]:
        case "extra_forbidden" if table in CHOSEN and key == "name":
            return f"{subject} has no option 'name'. A table names its plugin with '{PLUGIN}'."
        case "extra_forbidden":
            known = [*schema.model_fields, *(() if table else (*CHOSEN, DATA, *DATA_KEYS))]
            return f"{subject} has no option '{key}'. {suggestion(key, known)}"
        case "missing":
            return f"{subject} needs {flag}."
    return f"{flag} cannot be {problem['input']!r}: {reason[0].lower()}{reason[1:]}."


def flag_name(kind: str | None, option: str) -> str:
    if kind == DATA and option in PATHS:
        return {"path": "--data", "labels": "--labels", "test": "--test-data"}[option]
    return f"--{kind + '.' if kind else ''}{option.replace('_', '-')}"
