"""Progress and notes on stderr, results on stdout. Users' text is never read as markup."""

__lazy_modules__ = ["rich", "rich.console", "rich.table", "rich.text"]

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import click
from rich import box, progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from contest.escapes import printable
from contest.progress import Progress


class TerminalProgress(Progress):
    """Draws a bar for each step on a terminal, and one finished line in a log."""

    def __init__(self) -> None:
        self.notes: list[str] = []

    def track[Step](self, steps: Iterable[Step], label: str, total: int) -> Iterator[Step]:
        with progress.Progress(
            progress.TextColumn("{task.description:<28}", markup=False),
            progress.BarColumn(24),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            console=Console(stderr=True),
            redirect_stdout=False,
            refresh_per_second=4,
        ) as bar:
            task = bar.add_task(printable(label), total=total)
            for step in steps:
                yield step
                bar.advance(task)

    def note(self, message: str) -> None:
        if message not in self.notes:
            self.notes.append(message)
            echo(f"Note: {message}", err=True)


def echo(text: str = "", *, err: bool = False) -> None:
    """Print lines of text, which may hold users' names in any script."""
    click.echo(printable(text, keep="\n\t"), err=err)


def print_json(result: dict[str, Any]) -> None:
    """Print one JSON object."""
    click.echo(json.dumps(result, allow_nan=False, default=str))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a table whose first column holds names and whose others hold figures."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, title in enumerate(header):
        justify: Any = "right" if position else "left"
        table.add_column(Text(printable(title)), justify=justify, overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console()
    # A log has no width to respect, and folded figures are hard to search.
    (console if console.is_terminal else Console(width=200)).print(table)
