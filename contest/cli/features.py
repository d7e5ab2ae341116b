"""`contest features`."""

__lazy_modules__ = ["contest.cli.jobs", "contest.commands.export.features"]

from pathlib import Path
from typing import Any

import click

from contest.cli import options
from contest.cli.jobs import run_job
from contest.commands.export.features import export_features


@click.command("features")
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder to write to.  [default: features, under --out]",
)
@click.option(
    "--negatives",
    type=click.FloatRange(0, 1, min_open=True),
    default=1.0,
    help="Keep this share of the training rows that are no answer.  [default: all]",
)
@options.quick
@options.for_jobs
def command(output: Path | None, negatives: float, **job_options: Any) -> None:
    """Export the feature table with labels and folds, for a ranker of your own."""
    folder = output or job_options["out"] / "features"
    run_job(lambda job: export_features(job, folder, negatives=negatives), **job_options)
