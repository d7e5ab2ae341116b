"""`contest blend`."""

from typing import Any

import click

from contest.cli import options


@click.command("blend")
@click.option(
    "--group",
    type=click.Choice(["cold", "light", "medium", "heavy"], case_sensitive=False),
    help="Search longer for this user group's own blend. Other groups' lines stay as they are.",
)
@click.option(
    "--method",
    type=click.Choice(["lightgbm", "anneal"], case_sensitive=False),
    help="Boosted trees, or linear weights that can be edited.  [default: lightgbm]",
)
@options.quick
@options.for_whole_jobs
def command(group: str | None, method: str | None, **job_options: Any) -> None:
    """Learn the blend, write the submission and estimate its score."""
    from contest.cli.jobs import run_job

    run_job(lambda job: job.blend(group=group, method=method), **job_options)
