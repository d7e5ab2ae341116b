"""`contest split`."""

__lazy_modules__ = ["contest.cli.jobs", "contest.commands.export.split"]

from pathlib import Path
from typing import Any

import click

from contest.cli import options
from contest.cli.jobs import run_job
from contest.commands.export.split import export_split


@click.command("split")
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder to write to.  [default: split, under --out]",
)
@options.quick
@options.for_jobs
def command(output: Path | None, **job_options: Any) -> None:
    """Export each hold-out's visible data and users, for a model trained elsewhere."""
    folder = output or job_options["out"] / "split"
    run_job(lambda job: export_split(job, folder), **job_options)
