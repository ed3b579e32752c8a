"""`itsframe run`. Its flags depend on the chosen plugins, so a first pass finds their names."""

import json
import shlex
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from cyclopts import Group

from itsframe.cli.flags import (
    PLUGIN_FILES,
    Command,
    Flag,
    command,
    data_flags,
    first_pass,
    option_flags,
)
from itsframe.cli.summary import print_summary
from itsframe.config import DATA, PLUGIN, Config, Layer, Settings, merge, read_toml, resolve
from itsframe.errors import UsageError
from itsframe.files import CONFIG, RESULT
from itsframe.records import CHOSEN
from itsframe.registry import installed

HELP = "Train a model and test it.\n\nThe options shown are the chosen plugins'."
RUNS = Path("runs")
RUN = Group("Run", sort_key=0)
OWN_FLAGS = [
    Flag("config", Path, "A TOML file of settings. Flags override it.", RUN),
    Flag("out", Path, "The run's folder. Default: a new one in ./runs.", RUN),
    Flag("resume", bool, "Go on with the run in --out, or else the latest unfinished one.", RUN),
    Flag("json", bool, "Print result.json, and nothing else, on stdout.", RUN),
    PLUGIN_FILES._replace(group=RUN),
]


def build(tokens: list[str]) -> Command:
    """The command, with a flag for each option of the plugins that `tokens` choose."""
    names = first_pass([*OWN_FLAGS, *_plugin_flags({})], tokens)
    out, resume = names["out"].expanduser() if "out" in names else None, names.get("resume", False)
    if resume and out is None:
        out = _latest_unfinished()
    file = read_toml(names["config"]) if "config" in names else {}
    if resume and out and "config" not in names and (out / CONFIG).exists():
        file = read_toml(out / CONFIG)

    def start(flags: dict[str, Any]) -> None:
        own = {flag.key: flags.pop(flag.key, None) for flag in OWN_FLAGS}
        _run(resolve(file, flags), out, resume=resume, as_json=own["json"])

    merged = merge(file, names)
    flags = [
        *OWN_FLAGS,
        *_plugin_flags(merged),
        *_option_flags(merged),
        *data_flags(merged.get(DATA, {})),
    ]
    return command(flags, start, HELP)


def _latest_unfinished() -> Path:
    configs = [path for path in RUNS.glob(f"*/{CONFIG}") if not path.with_name(RESULT).exists()]
    if not configs:
        raise UsageError(f"There is no unfinished run in ./{RUNS}. Name its folder with --out.")
    return max(configs, key=lambda path: path.stat().st_mtime_ns).parent


def _plugin_flags(merged: Layer) -> Iterator[Flag]:
    for kind in CHOSEN:
        choices = f"One of: {', '.join(installed().names(kind))}."
        yield Flag(PLUGIN, str, choices, RUN, kind, merged.get(kind, {}).get(PLUGIN))


def _option_flags(merged: Layer) -> Iterator[Flag]:
    yield from option_flags(None, Settings, merged, Group("Training", sort_key=1))
    for order, kind in enumerate((kind for kind in CHOSEN if kind in merged), start=2):
        record = installed().find(kind, merged[kind][PLUGIN]).record
        group = Group(f"{kind.capitalize()} {record.name}", sort_key=order)
        yield from option_flags(kind, record.options, merged[kind], group)


def _run(config: Config, out: Path | None, *, resume: bool, as_json: bool) -> None:
    from itsframe.harness.folder import fresh_folder
    from itsframe.harness.runner import execute

    out = out or fresh_folder(RUNS / f"{config.choices['model'].record.name}-{config.data_name}")
    try:
        with redirect_stdout(sys.stderr):  # whatever a plugin prints must not spoil the JSON
            result = execute(config, out, resume=resume, progress=True).result
    except KeyboardInterrupt:
        if (out / CONFIG).exists():
            print(
                f"Go on with: itsframe run --resume --out {shlex.quote(str(out))}", file=sys.stderr
            )
        raise
    print(f"Saved in {out}", file=sys.stderr)
    if as_json:
        print(json.dumps(result, indent=2))
    else:
        print_summary(result)
