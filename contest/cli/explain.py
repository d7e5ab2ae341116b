"""`contest explain`."""

__lazy_modules__ = ["contest.commands.explain", "contest.commands.explain.display"]

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import click

from contest.cli.stored import for_stored_blends, open_stored
from contest.cli.terminal import TerminalProgress, echo, print_json
from contest.commands.explain import explain
from contest.commands.explain.display import TextSection, headline, sections
from contest.escapes import printable


def _lines(section: TextSection) -> Iterator[str]:
    yield from ("", section.title)
    width = max((len(row.lead) for row in section.rows), default=0)
    for row in section.rows:
        parts = (row.lead.rjust(width), row.name, row.item and f"[{row.item}]", row.aside)
        yield "  " + "  ".join(filter(None, parts))
        yield from (" " * (width + 6) + line for line in (*row.reasons, *row.against))
    if not section.rows:
        yield "  none"


@click.command("explain")
@click.argument("user")
@for_stored_blends
def command(user: str, as_json: bool, **job_options: Any) -> None:
    """Show USER's history, and why they got their list or ratings. USER may be a request's id."""
    progress = TerminalProgress()
    with open_stored(progress, **job_options) as job:
        explanation = explain(job, user)
    if as_json:
        print_json(asdict(explanation) | {"notes": progress.notes})
        return
    lines = [f"{' '.join(explanation.subject)}: {headline(explanation)}"]
    lines += [line for section in sections(explanation) for line in _lines(section)]
    echo("\n".join(map(printable, lines)))
