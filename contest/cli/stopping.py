"""Ctrl-C: say what is kept, and exit with the shell's usual status."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import click

from contest.cli.terminal import echo

INTERRUPTED = 130


def stop(message: str) -> NoReturn:
    """End an interrupted command."""
    echo(message, err=True)
    raise click.exceptions.Exit(INTERRUPTED) from None


@contextmanager
def resumable(reassurance: str) -> Iterator[None]:
    """Answer Ctrl-C in a command that can be resumed."""
    try:
        yield
    except KeyboardInterrupt:
        stop(f"Stopped. {reassurance}; run the same command to go on.")
