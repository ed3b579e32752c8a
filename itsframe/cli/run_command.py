"""`itsframe run`. Its flags depend on the chosen plugins, so a first pass finds their names."""

import inspect
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from cyclopts import App, Group, Parameter, Token
from rich.console import Console
from rich.table import Table

from itsframe.config import PLUGIN, Config, Layer, Settings, flag_name, merge, read_toml, resolve
from itsframe.records import KINDS, Kind, Options
from itsframe.registry import installed


class Flag(NamedTuple):
    """A flag, and where in a config its value goes."""

    kind: Kind | None
    key: str
    annotation: Any
    default: Any
    help: str
    group: Group | str

    @property
    def name(self) -> str:
        return f"--{self.kind}" if self.key == PLUGIN else flag_name(self.kind, self.key)


RUN = Group("Run", sort_key=0)
OWN_FLAGS = [
    Flag(None, "config", Path, None, "A TOML file of settings. Flags override it.", RUN),
    Flag(None, "out", Path, None, "The run's folder. Default: a new one in ./runs.", RUN),
    Flag(None, "json", bool, False, "Print result.json, and nothing else, on stdout.", RUN),
]


def build(tokens: list[str]) -> Callable[..., None]:
    """The command, with a flag for each option of the plugins that `tokens` choose."""
    first_pass = App(help_flags=[], version_flags=[], exit_on_error=False, print_error=False)
    choosers = [*OWN_FLAGS, *_plugin_flags({})]
    first_pass.default(_command(choosers, lambda layer: None))
    _, bound, *_ = first_pass.parse_known_args(tokens)
    names = _layer(choosers, bound.kwargs)
    file = read_toml(names["config"]) if "config" in names else {}

    def start(flags: dict[str, Any]) -> None:
        _, out, as_json = (flags.pop(flag.key, flag.default) for flag in OWN_FLAGS)
        _run(resolve(file, flags), out, as_json)

    merged = merge(file, names)
    command = _command([*OWN_FLAGS, *_plugin_flags(merged), *_option_flags(merged)], start)
    command.__doc__ = "Train a model and test it.\n\nThe options shown are the chosen plugins'."
    return command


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


def _plugin_flags(merged: Layer) -> Iterator[Flag]:
    for kind in KINDS:
        choices = f"One of: {', '.join(installed().names(kind))}."
        yield Flag(kind, PLUGIN, str, merged.get(kind, {}).get(PLUGIN), choices, RUN)


def _option_flags(merged: Layer) -> Iterator[Flag]:
    yield from _fields(None, Settings, merged, Group("Training", sort_key=1))
    for order, kind in enumerate((kind for kind in KINDS if kind in merged), start=2):
        record = installed().find(kind, merged[kind][PLUGIN]).record
        group = Group(f"{kind.capitalize()} {record.name}", sort_key=order)
        yield from _fields(kind, record.options, merged[kind], group)


def _fields(kind: Kind | None, schema: type[Options], given: Layer, group: Group) -> Iterator[Flag]:
    for key, field in schema.model_fields.items():
        default = None if field.is_required() else field.get_default(call_default_factory=True)
        yield Flag(
            kind, key, field.annotation, given.get(key, default), field.description or "", group
        )


def _command(flags: list[Flag], action: Callable[[dict[str, Any]], None]) -> Any:
    """A function whose signature tells cyclopts about `flags`. It receives only those typed."""

    def command(**typed: Any) -> None:
        action(_layer(flags, typed))

    parameters = []
    for number, flag in enumerate(flags):
        details = Parameter(
            name=flag.name,
            help=flag.help,
            group=flag.group,
            show_default=flag.default is not None and str(flag.default),
            # cyclopts' own converter would round 2.7.
            converter=_whole_number if flag.annotation in (int, int | None) else None,
            negative=() if flag in OWN_FLAGS else None,
        )
        parameters.append(
            inspect.Parameter(
                f"flag_{number}",
                inspect.Parameter.KEYWORD_ONLY,
                default=None,
                annotation=Annotated[flag.annotation | None, details],
            )
        )
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def _whole_number(annotation: Any, tokens: Sequence[Token]) -> int:
    return int(tokens[0].value)


def _layer(flags: list[Flag], typed: Layer) -> dict[str, Any]:
    layer: dict[str, Any] = {}
    for parameter, value in typed.items():
        flag = flags[int(parameter.removeprefix("flag_"))]
        (layer.setdefault(flag.kind, {}) if flag.kind else layer)[flag.key] = value
    return layer


def _run(config: Config, out: Path | None, as_json: bool) -> None:
    from itsframe.harness.folder import fresh_folder
    from itsframe.harness.runner import execute

    model, dataset = (config.choices[kind].record.name for kind in ("model", "dataset"))
    out = out.expanduser() if out else fresh_folder(Path("runs", f"{model}-{dataset}"))
    with redirect_stdout(sys.stderr):  # whatever a plugin prints must not spoil the JSON
        result = execute(config, out, progress=True).result
    print(f"Saved in {out}", file=sys.stderr)
    if as_json:
        print(json.dumps(result, indent=2))
    else:
        _print_summary(result)


def _print_summary(result: Layer) -> None:
    scores = {split: values for split, values in result["metrics"].items() if values}
    table = Table("", *scores, box=None, pad_edge=False)
    for metric in scores["test"]:
        cells = (values[metric] for values in scores.values())
        table.add_row(metric, *("-" if cell is None else f"{cell:.4f}" for cell in cells))
    Console().print(table)
    low, high = result["intervals"]["test"]["accuracy"]
    print(f"95% interval of test accuracy: {low:.3f} to {high:.3f}.")
    if result["epochs"]:
        print(f"Kept epoch {result['best_epoch']} of {result['epochs']}.", end=" ")
    print(f"Took {result['seconds']['total']:.1f} s.")
