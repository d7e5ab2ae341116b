"""`contest run`."""

__lazy_modules__ = ["contest.cli.jobs"]

from typing import Any

import click

from contest.cli import options
from contest.cli.jobs import run_job


@click.command("run")
@click.argument("source")
@click.option(
    "--then",
    default="",
    metavar="STEPS",
    help="Pass the lists through these, separated by commas: popularity_ceiling, date_window, "
    "exhausted, diversity.",
)
@options.all_users
@options.for_jobs
def command(source: str, then: str, all_users: bool, **job_options: Any) -> None:
    """Run one source, and measure it."""
    steps = then.replace(",", " ").split()
    run_job(lambda job: job.run(source, steps, all_users=all_users), **job_options)
