"""Reading configs and suites from TOML."""

import tomllib
from pathlib import Path
from typing import Any

from itsframe.config import DATA, FORMAT_VERSION, PATHS, Layer, normalise
from itsframe.errors import UsageError, check_format_version
from itsframe.files import CONFIG


def config_to_run(given: Path | None, resumed: Path | None) -> Layer:
    """The file that was given, or else that of the run to be resumed, or else nothing."""
    if given is None and resumed and (resumed / CONFIG).exists():
        given = resumed / CONFIG
    return {} if given is None else read_toml(given)


def read_toml(path: Path) -> Layer:
    return beside(path, load_toml(path, "config"))


def load_toml(path: Path, what: str) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.expanduser().read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"Cannot read the {what} {path}: {error.strerror}.") from error
    except ValueError as error:
        raise UsageError(f"The {what} {path} is not valid TOML in UTF-8: {error}.") from error
    check_format_version(table.pop("format_version", FORMAT_VERSION), FORMAT_VERSION, str(path))
    return table


def beside(file: Path, layer: Layer) -> dict[str, Any]:
    """The layer, with its paths taken from the folder of the file that gave it."""
    normal = normalise(layer)
    data = normal.get(DATA, {})
    for key in data.keys() & PATHS:
        several = data[key] if isinstance(data[key], list) else [data[key]]
        found = [file.expanduser().parent / Path(str(one)).expanduser() for one in several]
        data[key] = found if isinstance(data[key], list) else found[0]
    return normal
