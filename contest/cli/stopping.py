"""Ctrl-C in a command that can be resumed."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

INTERRUPTED = 130


@contextmanager
def resumable(reassurance: str) -> Iterator[None]:
    """Answer Ctrl-C with what is kept, and the shell's usual exit status."""
    try:
        yield
    except KeyboardInterrupt:
        click.echo(f"Stopped. {reassurance}; run the same command to go on.", err=True)
        raise click.exceptions.Exit(INTERRUPTED) from None
