"""Options and set-up for the commands that look at a stored blend."""

__lazy_modules__ = ["contest.config", "contest.pipeline.flow", "contest.pipeline.job"]

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import click

from contest.cli import options
from contest.config import load_config
from contest.pipeline.flow import open_blend
from contest.pipeline.job import Job
from contest.progress import Progress

_seed = click.option(
    "--seed",
    type=click.IntRange(0, 2**31 - 1),
    help="The seed that the blend was learned with.  [default: the submission's]",
)
_quick = click.option(
    "--quick/--full",
    default=None,
    help="Whether to use the blend of `blend --quick`.  [default: as the submission did]",
)
_objective = click.option(
    "--objective", help="One of [[objectives]], by its `answers`.  [default: the heaviest]"
)


def for_stored_blends(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that `open_stored` takes, and --json."""
    for option in (
        options.as_json,
        options.threads,
        _objective,
        _quick,
        _seed,
        options.out,
        options.config,
    ):
        command = option(command)
    return command


def open_stored(
    progress: Progress, config_path: Path, out: Path, **given: Any
) -> AbstractContextManager[Job]:
    """Call `open_blend` with a command's options."""
    return open_blend(load_config(config_path), out, progress, **given)
