"""Shows training on stderr: a bar in a terminal, and an occasional line in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from itsframe.training.loop import EpochRecord

SECONDS_BETWEEN_LINES = 10


@contextmanager
def epoch_bar(console: Console, epochs: int) -> Iterator[Callable[[EpochRecord], None]]:
    status = TextColumn("{task.description}", markup=False)
    columns = "epoch", MofNCompleteColumn(), BarColumn(20), TimeElapsedColumn(), status
    live = console.is_terminal or console.is_jupyter
    with Progress(*columns, console=console, disable=not live, redirect_stdout=False) as bar:
        task, next_line = bar.add_task("", total=epochs), 0.0

        def show(record: EpochRecord) -> None:
            nonlocal next_line
            loss = sum(value for name, value in record.items() if name.startswith("loss_"))
            text = f"loss {loss:.3f}"
            if "validation_accuracy" in record:
                text += f", validation accuracy {record['validation_accuracy']:.3f}"
            bar.update(task, advance=1, description=text)
            if not live and time.monotonic() >= next_line:
                console.print(f"epoch {record['epoch']}/{epochs}: {text}")
                next_line = time.monotonic() + SECONDS_BETWEEN_LINES

        yield show
