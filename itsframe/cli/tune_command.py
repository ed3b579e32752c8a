"""`itsframe tune`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from itsframe.cli.applying import require, tell
from itsframe.cli.choosing import FILE_FLAGS, RUN, config_flags, plugin_flags
from itsframe.cli.flags import Command, Flag, command, first_pass, run_command_with, words
from itsframe.config import Layer, merge, normalise, resolve
from itsframe.config_file import read_toml
from itsframe.errors import UsageError
from itsframe.files import CONFIG

HELP = "Search for a model's best settings on validation data. Those that you give stay fixed."
TRIALS = 20
OWN_FLAGS = [
    Flag("out", Path, "The search's folder. The same command goes on from where it stopped.", RUN),
    Flag(
        "trials",
        int,
        "Trainings for each model, the first with its own settings.",
        RUN,
        default=TRIALS,
    ),
    Flag(
        "models", list[str], "Several to tune, as in cat,gru_d, each in a folder of its name.", RUN
    ),
    *FILE_FLAGS,
]


def build(tokens: list[str]) -> Command:
    names = first_pass([*OWN_FLAGS, *plugin_flags({})], tokens)
    file = read_toml(names["config"]) if "config" in names else {}
    return command(
        [*OWN_FLAGS, *config_flags(merge(file, names))], lambda typed: _tune(file, typed), HELP
    )


def _tune(file: Layer, typed: dict[str, Any]) -> None:
    require(typed, "tune --out DIR [the flags of run]", "out")
    own = {flag.key: typed.pop(flag.key, None) for flag in OWN_FLAGS}
    out, trials = own["out"].expanduser(), TRIALS if own["trials"] is None else own["trials"]
    if trials < 1:
        raise UsageError("--trials must be 1 or more.")
    configs = {
        out / name: resolve({"model": name}, file, typed, {"model": name})
        for name in words(own["models"])
    }
    configs = configs or {out: resolve(file, typed)}
    fixed = dict(file)
    for key, value in normalise(typed).items():
        fixed[key] = fixed.get(key, {}) | value if isinstance(value, dict) else value

    from itsframe.harness.sourcing import source

    try:
        from itsframe.bench.tuning import tune
    except ModuleNotFoundError as error:
        if error.name != "optuna":
            raise
        raise UsageError('tune needs an extra. In a clone: pip install ".[tune]"') from None

    data = source(next(iter(configs.values())))
    for folder, config in configs.items():
        with redirect_stdout(sys.stderr):
            before, best = tune(config, fixed, data, trials, folder, lambda line: tell([line]))
        name, monitor = config.choices["model"].name, config.settings.monitor
        print(f"{name}: validation {monitor} {best:.4f}, from {before:.4f}. To test it:")
        print(f"    {run_command_with('--config', folder / CONFIG)}")
