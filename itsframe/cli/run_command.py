"""`itsframe run`. Its flags depend on the chosen plugins, so a first pass finds their names."""

import json
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from cyclopts import Group
from rich.console import Console
from rich.table import Table

from itsframe.cli.flags import PLUGIN_FILES, Command, Flag, command, first_pass, option_flags
from itsframe.config import PLUGIN, Config, Layer, Settings, merge, read_toml, resolve
from itsframe.records import KINDS
from itsframe.registry import installed

HELP = "Train a model and test it.\n\nThe options shown are the chosen plugins'."
RUN = Group("Run", sort_key=0)
OWN_FLAGS = [
    Flag("config", Path, "A TOML file of settings. Flags override it.", RUN),
    Flag("out", Path, "The run's folder. Default: a new one in ./runs.", RUN),
    Flag("json", bool, "Print result.json, and nothing else, on stdout.", RUN),
    PLUGIN_FILES._replace(group=RUN),
]


def build(tokens: list[str]) -> Command:
    """The command, with a flag for each option of the plugins that `tokens` choose."""
    names = first_pass([*OWN_FLAGS, *_plugin_flags({})], tokens)
    file = read_toml(names["config"]) if "config" in names else {}

    def start(flags: dict[str, Any]) -> None:
        _, out, as_json, _ = (flags.pop(flag.key, None) for flag in OWN_FLAGS)
        _run(resolve(file, flags), out, as_json)

    merged = merge(file, names)
    return command([*OWN_FLAGS, *_plugin_flags(merged), *_option_flags(merged)], start, HELP)


def _plugin_flags(merged: Layer) -> Iterator[Flag]:
    for kind in KINDS:
        choices = f"One of: {', '.join(installed().names(kind))}."
        yield Flag(PLUGIN, str, choices, RUN, kind, merged.get(kind, {}).get(PLUGIN))


def _option_flags(merged: Layer) -> Iterator[Flag]:
    yield from option_flags(None, Settings, merged, Group("Training", sort_key=1))
    for order, kind in enumerate((kind for kind in KINDS if kind in merged), start=2):
        record = installed().find(kind, merged[kind][PLUGIN]).record
        group = Group(f"{kind.capitalize()} {record.name}", sort_key=order)
        yield from option_flags(kind, record.options, merged[kind], group)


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
