"""`contest blend`."""

__lazy_modules__ = ["contest.cli.jobs", "contest.pipeline.blend_request", "contest.pipeline.flow"]

from functools import partial
from pathlib import Path
from typing import Any

import click

from contest.cli import options
from contest.cli.jobs import run_and_print
from contest.pipeline.blend_request import BlendRequest
from contest.pipeline.flow import blend


@click.command("blend")
@click.option(
    "--group",
    type=click.Choice(["cold", "light", "medium", "heavy"], case_sensitive=False),
    help="Search longer for this user group's own blend. Other groups' lines stay as they are.",
)
@click.option(
    "--method",
    type=click.Choice(["lightgbm", "anneal"], case_sensitive=False),
    help="lightgbm: a small neural network, then LightGBM trees that correct it. "
    "anneal: linear weights that can be edited.  [default: lightgbm]",
)
@click.option(
    "--estimate-only", is_flag=True, help="Skip the targets, and leave the submission as it is."
)
@click.option(
    "--scores",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Rank by your own model's scores for the rows of `contest features`.",
)
@click.option(
    "--use-feedback",
    is_flag=True,
    help="Mix in past submissions, as far as their recorded leaderboard scores warrant.",
)
@click.option(
    "--public-share",
    type=float,
    help="With --use-feedback: the share of the targets that the leaderboard scores.  "
    "[default: 0.1]",
)
@options.quick
@click.option(
    "--best",
    is_flag=True,
    help="Spend much more time for the highest score. Needs the extra `neural`.",
)
@options.for_whole_jobs
def command(
    group: str | None,
    method: str | None,
    estimate_only: bool,
    scores: Path | None,
    use_feedback: bool,
    public_share: float | None,
    **job_options: Any,
) -> None:
    """Learn the blend, write the submission and estimate its score."""
    request = BlendRequest(group, method, estimate_only, scores, use_feedback, public_share)
    run_and_print(partial(blend, request=request), **job_options)
