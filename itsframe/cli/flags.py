"""Commands whose flags are worked out as they start, from the options of the chosen plugins."""

import inspect
import shlex
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import reduce
from operator import or_
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin

from cyclopts import App, Group, Parameter, Token

from itsframe.config import DATA, PLUGIN, Layer, flag_name
from itsframe.data_options import DataOptions
from itsframe.errors import UsageError
from itsframe.records import Options
from itsframe.registry import installed, register

Command = Callable[..., None]


class Flag(NamedTuple):
    """A flag, and where in a config its value goes."""

    key: str
    annotation: Any
    help: str
    group: Group | None = None
    table: str | None = None
    default: Any = None
    positional: bool = False

    @property
    def name(self) -> str:
        if self.positional:
            return self.key.upper()
        return (
            f"--{self.table}"
            if self.key == PLUGIN and self.table
            else flag_name(self.table, self.key)
        )


SEVERAL = (DATA, "path"), (DATA, "test"), (None, "models"), (None, "datasets"), (None, "seeds")
PLUGIN_FILES = Flag("plugin", list[Path], "A Python file of components to load. Repeatable.")


def option_flags(
    table: str | None, schema: type[Options], given: Layer, group: Group
) -> Iterator[Flag]:
    for key, field in schema.model_fields.items():
        default = None if field.is_required() else field.get_default(call_default_factory=True)
        description = field.description or ""
        yield Flag(key, field.annotation, description, group, table, given.get(key, default))


def data_flags(given: Layer, without: Collection[str] = ()) -> Iterator[Flag]:
    for flag in option_flags(DATA, DataOptions, given, Group("Your own data", sort_key=100)):
        if flag.key not in without:
            # pydantic parses these, so that a flag and a TOML key mean the same.
            kind = list[str] if get_origin(flag.annotation) is tuple else flag.annotation
            kind = list[Path] if flag.key in ("path", "test") else kind
            yield flag._replace(annotation=kind, default=flag.default or None)


def first_pass(flags: list[Flag], tokens: list[str]) -> dict[str, Any]:
    """What was typed for these flags, passing over all others."""
    app = App(help_flags=[], version_flags=[], exit_on_error=False, print_error=False)
    app.default(command(flags, lambda layer: None, ""))
    _, bound, *_ = app.parse_known_args(tokens)
    return _layer(flags, bound.arguments)


def load_plugin_files(tokens: list[str]) -> None:
    paths = first_pass([PLUGIN_FILES], tokens).get("plugin", [])
    if len({path.name for path in paths}) < len({path.resolve() for path in paths}):
        raise UsageError(
            "A plugin goes by its file's name, so no two --plugin files may share one."
        )
    for path in paths:
        register(path)


def run_command_with(*words: object) -> str:
    """A command to suggest, with the plugin files that this one has."""
    plugins = (word for path in installed().files.values() for word in ("--plugin", path))
    return shlex.join(map(str, ["itsframe", "run", *words, *plugins]))


def command(flags: list[Flag], action: Callable[[dict[str, Any]], None], help: str) -> Command:
    """A function whose signature tells cyclopts about `flags`. `action` gets only those typed."""
    parameters = [_parameter(f"flag_{number}", flag) for number, flag in enumerate(flags)]
    signature = inspect.Signature(parameters)

    def call(*arguments: Any, **keywords: Any) -> None:
        typed = _layer(flags, signature.bind(*arguments, **keywords).arguments)
        typed.pop(PLUGIN_FILES.key, None)  # they were loaded before the command was made
        action(typed)

    call.__signature__ = signature  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    call.__doc__ = help
    return call


def words(typed: list[str] | None) -> list[str]:
    """From a flag that was repeated, or given a list with commas."""
    return [word.strip() for item in typed or () for word in item.split(",") if word.strip()]


def attach_switch_values(tokens: list[str]) -> list[str]:
    """Let `--receptor.density false` mean `--receptor.density=false`."""
    joined: list[str] = []
    for token in tokens:
        after_flag = joined and joined[-1].startswith("--") and "=" not in joined[-1]
        if after_flag and token.lower() in ("true", "false", "yes", "no", "0", "1"):
            joined[-1] += f"={token}"
        else:
            joined.append(token)
    return joined


def _parameter(name: str, flag: Flag) -> inspect.Parameter:
    details = Parameter(
        name=flag.name,
        help=flag.help,
        group=flag.group,
        show_default=flag.default is not None and str(flag.default),
        # cyclopts' own converter would round 2.7.
        converter=_whole_number if flag.annotation in (int, int | None) else None,
        negative=None if flag.table else (),
        consume_multiple=(flag.table, flag.key) in SEVERAL,
        # Or else a code for a missing value, such as -99.99 or --, would be taken for a flag.
        allow_leading_hyphen=flag.table == DATA
        and flag.key in ("missing", "range", "since", "until"),
    )
    kind = inspect.Parameter.POSITIONAL_ONLY if flag.positional else inspect.Parameter.KEYWORD_ONLY
    optional = _bare(flag.annotation) | None
    return inspect.Parameter(name, kind, default=None, annotation=Annotated[optional, details])


def _bare(annotation: Any) -> Any:
    """Without pydantic's validators, which it applies itself."""
    if get_origin(annotation) is Annotated:
        return _bare(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return reduce(or_, map(_bare, get_args(annotation)))
    return annotation


def _whole_number(annotation: Any, tokens: Sequence[Token]) -> int:
    return int(tokens[0].value)


def _layer(flags: list[Flag], typed: Layer) -> dict[str, Any]:
    layer: dict[str, Any] = {}
    for parameter, value in typed.items():
        flag = flags[int(parameter.removeprefix("flag_"))]
        (layer.setdefault(flag.table, {}) if flag.table else layer)[flag.key] = value
    return layer
