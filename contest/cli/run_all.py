"""`contest run-all`."""

__lazy_modules__ = ["contest.cli.jobs"]

from typing import Any

import click

from contest.cli import options
from contest.cli.jobs import run_job


@click.command("run-all")
@options.all_users
@options.for_whole_jobs
def command(all_users: bool, **job_options: Any) -> None:
    """Run every source that the data supports, and measure each."""
    run_job(lambda job: job.run_all(all_users=all_users), **job_options)
