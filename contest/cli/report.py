"""`contest report`."""

__lazy_modules__ = ["contest.cli.terminal", "contest.commands.report"]

from dataclasses import asdict, replace
from typing import Any

import click

from contest.cli.stored import for_stored_blends, open_stored
from contest.cli.terminal import TerminalProgress, echo, print_json
from contest.commands.report import build_report, write_report


@click.command("report")
@click.option(
    "--users",
    type=click.IntRange(min=1),
    help="How many targets the explorer holds at most.  [default: up to 1,000]",
)
@for_stored_blends
def command(users: int | None, as_json: bool, **job_options: Any) -> None:
    """Write report.html, one offline page about the stored blend."""
    progress = TerminalProgress()
    with open_stored(progress, **job_options) as job:
        report = build_report(job, users)
        path = write_report(job, report, progress.notes)
    if as_json:
        figures = asdict(replace(report, users=[], history=[]))
        del figures["history"]
        print_json(figures | {"users": len(report.users), "report": path, "notes": progress.notes})
    else:
        echo(f"Wrote {path}")
