"""Writes a package that holds one working plugin."""

import re
import tempfile
from importlib.resources import files
from pathlib import Path
from string import Template

from itsframe.errors import UsageError, suggestion
from itsframe.records import API_VERSION, SLOTS, Kind
from itsframe.registry import installed

KINDS: tuple[Kind, ...] = *SLOTS, "dataset"
# Each kind's example has one option: its name, type, and the arguments of its Field.
OPTIONS = {
    "receptor": ("width", "float", '0.3, gt=0, le=1, description="Share of the span in view."'),
    "transition": ("size", "int", '64, ge=1, description="Units in the state."'),
    "policy": ("spread", "float", '0.1, gt=0, description="Spread of a moment in training."'),
    "discriminator": ("dropout", "float", '0.1, ge=0, lt=1, description="Share dropped."'),
    "imputer": ("reach", "float", '0.2, gt=0, description="Share of the span a value covers."'),
    "dataset": ("series", "int", '200, ge=10, description="Series to generate."'),
}


def write_package(kind: str, name: str, out: Path | None) -> Path:
    if kind not in KINDS:
        raise UsageError(f"There is no template of the kind '{kind}'. {suggestion(kind, KINDS)}")
    if not re.fullmatch(r"[a-z][a-z\d]*([_-][a-z\d]+)*", name):
        raise UsageError(f"'{name}' cannot name a plugin. Use lower-case words, as in my_{kind}.")
    word = name.replace("-", "_")
    if installed().offers(kind, name) or word == "plugins":
        raise UsageError(f"The name '{name}' is taken. Choose another.")
    option, annotation, field = OPTIONS[kind]
    words = {
        "kind": kind,
        "name": name,
        "api": API_VERSION,
        "module": f"itsframe_{word}",
        "package": f"itsframe-{word.replace('_', '-')}",
        "Class": f"{word.removesuffix(f'_{kind}')}_{kind}".title().replace("_", ""),
        "option": f"{option}: {annotation} = Field({field})",
    }
    layout = {
        "pyproject.toml": "pyproject",
        "README.md": "readme",
        f"itsframe_{word}/__init__.py": "records",
        f"itsframe_{word}/{kind}.py": kind,
        f"tests/test_{word}.py": "test",
    }
    folder = (out or Path(name)).expanduser()
    try:
        if folder.exists() and any(folder.iterdir()):
            raise UsageError(f"{folder} is not empty. Choose another --out.")
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as draft:
            for path, template in layout.items():
                text = (files(__package__) / "templates" / f"{template}.txt").read_text("utf-8")
                Path(draft, path).parent.mkdir(exist_ok=True)
                Path(draft, path).write_text(Template(text).substitute(words), "utf-8")
            for part in list(Path(draft).iterdir()):
                part.rename(folder / part.name)
    except OSError as error:
        raise UsageError(
            f"Cannot write {folder}: {error.strerror}. Choose another --out."
        ) from error
    return folder
