"""`itsframe run`."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from itsframe.cli.choosing import FILE_FLAGS, RUN, config_flags, plugin_flags
from itsframe.cli.flags import (
    Command,
    Flag,
    command,
    first_pass,
    run_command_with,
)
from itsframe.cli.summary import print_summary
from itsframe.config import Config, merge, resolve
from itsframe.config_file import config_to_run
from itsframe.errors import UsageError
from itsframe.files import CONFIG, RESULT

HELP = "Train a model and test it.\n\nThe options shown are the chosen plugins'."
RUNS = Path("runs")
OWN_FLAGS = [
    Flag("out", Path, "The run's folder. Default: a new one in ./runs.", RUN),
    Flag("resume", bool, "Go on with the run in --out, or else the latest unfinished one.", RUN),
    Flag("json", bool, "Print result.json, and nothing else, on stdout.", RUN),
    *FILE_FLAGS,
]


def build(tokens: list[str]) -> Command:
    """The command, with a flag for each option of the plugins that `tokens` choose."""
    names = first_pass([*OWN_FLAGS, *plugin_flags({})], tokens)
    out, resume = names["out"].expanduser() if "out" in names else None, names.get("resume", False)
    if resume and out is None:
        out = _latest_unfinished()
    file = config_to_run(names.get("config"), out if resume else None)

    def start(flags: dict[str, Any]) -> None:
        own = {flag.key: flags.pop(flag.key, None) for flag in OWN_FLAGS}
        _run(resolve(file, flags), out, resume=resume, as_json=own["json"])

    return command([*OWN_FLAGS, *config_flags(merge(file, names))], start, HELP)


def _latest_unfinished() -> Path:
    configs = [path for path in RUNS.glob(f"*/{CONFIG}") if not path.with_name(RESULT).exists()]
    if not configs:
        raise UsageError(f"There is no unfinished run in ./{RUNS}. Name its folder with --out.")
    return max(configs, key=lambda path: path.stat().st_mtime_ns).parent


def _run(config: Config, out: Path | None, *, resume: bool, as_json: bool) -> None:
    from itsframe.harness.folder import fresh_folder
    from itsframe.harness.runner import execute

    out = out or fresh_folder(RUNS / f"{config.choices['model'].record.name}-{config.data_name}")
    try:
        with redirect_stdout(sys.stderr):  # whatever a plugin prints must not spoil the JSON
            result = execute(config, out, resume=resume, progress=True).result
    except KeyboardInterrupt:
        if (out / CONFIG).exists():
            print(f"Go on with: {run_command_with('--resume', '--out', out)}", file=sys.stderr)
        raise
    print(f"Saved in {out}", file=sys.stderr)
    if as_json:
        print(json.dumps(result, indent=2))
    else:
        print_summary(result)
