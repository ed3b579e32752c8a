"""Writes components.md from the built-in records. A test fails when that page is stale."""

from pathlib import Path

from itsframe.config import flag_name
from itsframe.data_options import DataOptions
from itsframe.records import KINDS, Search
from itsframe.registry import BUILT_IN, installed
from itsframe.settings import Settings

INTRODUCTION = """# Components

Every option and built-in. `python docs/components.py` writes this page from their records.
"""


def section(record):
    yield f"### `{record.name}`\n\n{record.summary} {record.citation}".strip() + "\n"
    if record.extra:
        yield f"Needs the extra `{record.extra}`.\n"
    if record.recipe:
        yield f"Recipe: `{' '.join(recipe_flags(record.recipe))}`\n"
    if record.suffixes:
        yield f"Files: {', '.join(f'`{suffix}`' for suffix in record.suffixes)}\n"
    if record.options.model_fields:
        yield options_table(record.kind, record.options)


def options_table(table, options):
    rows = ["| Option | Default | Meaning | `tune` tries |", "|---|---|---|---|"]
    for key, field in options.model_fields.items():
        default = "required" if field.is_required() else field.default
        shown = "" if default in (None, ()) else default
        searches = (note for note in field.metadata if isinstance(note, Search))
        tried = "".join(", ".join(map(str, s.choices)) or f"{s.low} to {s.high}" for s in searches)
        rows.append(f"| `{flag_name(table, key)}` | {shown} | {field.description} | {tried} |")
    return "\n".join(rows) + "\n"


def recipe_flags(recipe):
    for key, value in recipe.items():
        for option, setting in (value if isinstance(value, dict) else {"plugin": value}).items():
            flag = flag_name(None, key) if option == "plugin" else flag_name(key, option)
            yield f"{flag} {setting}"


def page():
    parts = [INTRODUCTION, "## Training\n", options_table(None, Settings)]
    parts += ["## Your own data\n", options_table("data", DataOptions)]
    for kind in KINDS:
        parts.append(f"## {kind.capitalize()}\n")
        for record, package in installed().entries:
            if (record.kind, package) == (kind, BUILT_IN):
                parts += section(record)
    return "\n".join(parts)


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page(), "utf-8")
