"""The shortest command that repeats a run."""

import json
import shlex
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from itsframe.config import DATA, NONE, PLUGIN, Layer, flag_name, resolve
from itsframe.data_options import DataOptions
from itsframe.errors import UsageError
from itsframe.registry import installed


def changes(config: Layer) -> dict[str, Any]:
    """By dotted name, all that today's defaults would not give. The seed is not among them."""
    given = _flat(config)
    plugins = {k: v[PLUGIN] for k, v in config.items() if isinstance(v, Mapping) and PLUGIN in v}
    recipe = _defaults(json.dumps({"model": plugins["model"]}))
    swapped = {
        kind: name
        for kind, name in plugins.items()
        if kind in ("model", "dataset") or recipe.get(kind) != name
    }
    # A data set may have an option with no default, so its options are compared on their own.
    usual = _defaults(
        json.dumps({kind: name for kind, name in swapped.items() if kind != "dataset"})
    )
    usual = {key: value for key, value in usual.items() if not key.startswith("dataset")}
    usual |= _option_defaults(plugins.get("dataset"))
    return swapped | {
        k: v
        for k, v in given.items()
        if k != "seed" and k not in plugins and usual.get(k, ...) != v
    }


def command(config: Layer, packages: Iterable[str]) -> str:
    words = ["itsframe", "run"]
    words += [word for name in packages if name.endswith(".py") for word in ("--plugin", name)]
    for key, value in changes(config).items():
        table, _, option = key.rpartition(".")
        flag = flag_name(table or None, option)
        for one in value if isinstance(value, list) else [value]:
            text = NONE if one is None else str(one).lower() if isinstance(one, bool) else str(one)
            words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return shlex.join(words)


def _flat(config: Layer) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, Mapping):
            flat |= {key if name == PLUGIN else f"{key}.{name}": v for name, v in value.items()}
        else:
            flat[key] = value
    return flat


@lru_cache(1024)
def _defaults(plugins: str) -> dict[str, Any]:
    try:
        return _flat(resolve(json.loads(plugins)).to_dict())
    except UsageError:  # its plugin is not installed here, so every option is spelled out
        return _flat(resolve().settings.model_dump(mode="json"))


@lru_cache(1024)
def _option_defaults(dataset: str | None) -> dict[str, Any]:
    if dataset is None:
        return _flat({DATA: DataOptions().model_dump(mode="json")})
    offers = installed().offers("dataset", dataset)
    fields = offers[0].record.options.model_fields if offers else {}
    return {f"dataset.{name}": field.default for name, field in fields.items()}
