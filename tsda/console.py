"""Log lines and progress bars, which share the error stream; and printed tables."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)
from rich.table import Table
from rich.text import Text

ANY_WIDTH = 100_000  # So that no cell is cut or folded.

_console = Console(stderr=True)


class _ConsoleHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _console.out(self.format(record), highlight=False)  # File names are never markup.


class _FileHandler(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """On a full disk the next checkpoint stops the run, and says why."""


log = logging.getLogger("tsda")
log.addHandler(_ConsoleHandler())
log.setLevel(logging.INFO)
log.propagate = False


@contextmanager
def log_to(path: Path) -> Iterator[None]:
    """Append the log to a file as well."""
    handler = _FileHandler(path, encoding="utf-8", errors="backslashreplace")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        with suppress(OSError):
            handler.close()


@contextmanager
def progress_bar(
    title: str, total: float, done: int = 0, shown: bool = True
) -> Iterator[Callable[[float], None]]:
    """Show a bar with the time left, on a terminal. Yields the function that advances it."""
    with Progress(
        TextColumn(title, markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        TimeRemainingColumn(),
        TextColumn("left"),
        console=_console,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),  # Or piped output would go to the error stream.
        disable=not (shown and _console.is_terminal and log.isEnabledFor(logging.INFO)),
        refresh_per_second=2,
        speed_estimate_period=600,
    ) as progress:
        task = progress.add_task(title, total=total, completed=done)
        yield lambda amount: progress.advance(task, amount)


def print_table(
    titles: Sequence[str], rows: Iterable[Sequence[object]], numbers: bool = False
) -> None:
    """`numbers`: whether the columns after the first are set to the right."""
    table = Table(box=None, pad_edge=False)
    for column, title in enumerate(titles):
        table.add_column(Text(title), justify="right" if numbers and column else "left")
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    Console(width=ANY_WIDTH).print(table)
