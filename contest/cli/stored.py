"""Options and set-up for the commands that look at a stored blend."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from contest.cli import options
from contest.errors import ContestError
from contest.progress import Progress
lazy from contest.config import load_config
lazy from contest.pipeline.flow import open_blend
lazy from contest.pipeline.job import Job
lazy from contest.run_options import RunOptions
lazy from contest.storage.history import History
lazy from contest.storage.workspace import Workspace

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


@contextmanager
def open_stored(
    progress: Progress,
    config_path: Path,
    out: Path,
    seed: int | None,
    quick: bool | None,
    threads: int,
    objective: str | None,
) -> Iterator[Job]:
    """Open the job as the submission in place was made or, failing that, the last one."""
    config, workspace = load_config(config_path), Workspace(out)
    if not workspace.state.exists():
        raise ContestError(
            f"{out}: holds no blend yet. Run `contest blend` first, or give the --out that it had."
        )
    made = History(workspace).last_made(config)
    usual = RunOptions(seed=made.seed or 0, quick=made.quick) if made else RunOptions()
    chosen = RunOptions(
        seed=usual.seed if seed is None else seed,
        quick=usual.quick if quick is None else quick,
        best=bool(made and made.best and quick is None),
        threads=threads,
    )
    with open_blend(config_path, out, chosen, progress, objective) as job:
        yield job
