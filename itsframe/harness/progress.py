"""Reports on a run: to its listeners, and on stderr as a bar or, in a log, an occasional line."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from itsframe.errors import printable
from itsframe.harness.events import Listeners
from itsframe.training.checkpoint import EpochRecord

SECONDS_BETWEEN_LINES = 10


class Reporter:
    def __init__(self, listeners: Listeners, shown: bool) -> None:
        self.listeners, self.notes = listeners, list[str]()
        self._console = Console(
            stderr=True, quiet=not shown, markup=False, emoji=False, highlight=False, soft_wrap=True
        )
        self._live = shown and (self._console.is_terminal or self._console.is_jupyter)
        self._next_line = 0.0

    def say(self, text: str) -> None:
        self._console.print(printable(text))

    def note(self, text: str) -> None:
        """Say it, and keep it for the result."""
        self.notes.append(text)
        self.say(text)

    @contextmanager
    def training(self, epochs: int) -> Iterator[None]:
        status = TextColumn("{task.description}", markup=False)
        columns = "epoch", MofNCompleteColumn(), BarColumn(20), TimeElapsedColumn(), status
        self._bar = Progress(
            *columns, console=self._console, disable=not self._live, redirect_stdout=False
        )
        self._task, self._epochs = self._bar.add_task("", total=epochs), epochs
        self.listeners.tell("start")
        with self._bar:
            yield

    def epoch(self, record: EpochRecord) -> None:
        loss = sum(value for name, value in record.items() if name.startswith("loss_"))
        text = f"loss {loss:.3f}"
        if "validation_accuracy" in record:
            text += f", validation accuracy {record['validation_accuracy']:.3f}"
        self._bar.update(self._task, completed=record["epoch"], description=text)
        if not self._live and time.monotonic() >= self._next_line:
            self.say(f"epoch {record['epoch']}/{self._epochs}: {text}")
            self._next_line = time.monotonic() + SECONDS_BETWEEN_LINES
        self.listeners.tell("epoch", record)
