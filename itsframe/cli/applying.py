"""What several commands share: data to read, and a result to put somewhere."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table

from itsframe.cli.flags import PLUGIN_FILES, Flag, data_flags
from itsframe.errors import ItsframeError, UsageError, printable
from itsframe.files import check_new, write_new

ONLY_FOR_TRAINING = "path", "test", "test_from", "test_share", "validation_share"
RUN_DIR = Flag("run_dir", Path, "A run's folder, or a saved model.", positional=True)
FILES = Flag("files", list[Path], "Files, folders or archives of series.", positional=True)
FORCE = Flag("force", bool, "Overwrite the output file if it exists.")
SHARED = [
    FORCE,
    PLUGIN_FILES,
    *data_flags({}, ONLY_FOR_TRAINING),
]
DEVICE = Flag("device", str, "auto, cpu, cuda, cuda:N or mps.", default="auto")


def require(typed: dict[str, Any], usage: str, *keys: str) -> None:
    if any(key not in typed for key in keys):
        raise UsageError(f"The command is: itsframe {usage}")


def tell(notes: Iterable[str]) -> None:
    for note in notes:
        print(printable(note), file=sys.stderr)


class Output:
    """A file that is checked before any work is done, or else stdout."""

    def __init__(self, typed: dict[str, Any], key: str, suffixes: tuple[str, ...] = ()) -> None:
        self.path: Path | None = typed[key].expanduser() if key in typed else None
        self.suffix = self.path.suffix.lower() if self.path else None
        self._overrule = None if typed.get("force") else "--force"
        if self.path and suffixes and self.suffix not in suffixes:
            raise UsageError(f"--{key} must end in one of: {', '.join(suffixes)}.")
        if self.path:
            check_new(self.path, self._overrule)

    def write(self, content: bytes) -> None:
        if self.path:
            write_new(self.path, content, self._overrule)
            tell([f"Saved {self.path}"])
            return
        try:
            sys.stdout.buffer.write(content)
            sys.stdout.flush()
        except BrokenPipeError:
            raise
        except OSError as error:
            raise ItsframeError(f"Cannot write the output: {error.strerror}.") from error


def print_table(header: list[str], rows: Iterable[Iterable[object]]) -> None:
    table = Table(*map(printable, header), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(printable(str(cell)) for cell in row))
    Console(markup=False, emoji=False, highlight=False).print(table, "")
