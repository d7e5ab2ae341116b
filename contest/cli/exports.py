"""Open a job for `features` or `split`, and print what was written."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from contest.blend_flow import Job
from contest.cli.terminal import TerminalProgress, print_json, print_table
from contest.ideas.export import Exported
from contest.job import open_job
from contest.run_options import RunOptions


def run_export(
    action: Callable[[Job], Exported], config_path: Path, out: Path, as_json: bool, **options: Any
) -> None:
    """Do `action` on the open contest and list its files."""
    progress = TerminalProgress()
    with open_job(config_path, out, RunOptions(**options), progress) as job:
        result = action(job)
    if as_json:
        print_json(asdict(result) | {"notes": progress.notes})
    else:
        print_table(("file", "rows"), ((name, f"{n:,}") for name, n in result.rows.items()))
        click.echo(f"Wrote them to {result.folder}")
