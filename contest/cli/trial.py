"""`contest trial`: roll a new model out to a share of users."""

__lazy_modules__ = ["contest.commands.trial", "contest.commands.trial.outcomes"]

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from contest.cli import options
from contest.cli.judging import FILE
from contest.cli.terminal import TerminalProgress, echo, print_json
from contest.commands.trial import run_trial
from contest.commands.trial.outcomes import ArmComparison


@click.command("trial")
@click.argument("old", type=FILE)
@click.argument("new", type=FILE)
@click.option(
    "--share", type=float, default=0.1, show_default=True, help="Of users, who get NEW's answers."
)
@click.option(
    "--salt", default="trial", show_default=True, help="Another salt chooses other users."
)
@click.option("--output", type=FILE, help="The mixed file; the list of arms goes beside it.")
@click.option("--outcomes", type=FILE, help="A user and a number a row, such as churn or a score.")
@click.option("--outcome", "outcome_column", help="The number's column, if there are several.")
@options.as_json
def command(old: Path, new: Path, as_json: bool, **settings: Any) -> None:
    """Give a stable share of users NEW's answers and the rest OLD's, and compare the arms.

    To compare, give the --share and --salt that the trial was started with.
    """
    progress = TerminalProgress()
    trial = run_trial(old, new, progress=progress, **settings)
    if as_json:
        print_json(asdict(trial) | {"notes": progress.notes})
        return
    echo(f"Users: {trial.users['new']:,} in the new arm, {trial.users['old']:,} in the old")
    echo(f"Arms drawn with --share {settings['share']:g} and --salt {settings['salt']!r}")
    if trial.outcomes:
        _print_comparison(trial.outcomes)
    if trial.output:
        echo(f"Wrote {trial.output} and {trial.arms}")


def _print_comparison(outcomes: ArmComparison) -> None:
    for arm, mean in outcomes.means.items():
        figure = "none" if mean is None else f"{mean:.4g}"
        echo(f"Mean outcome, {arm} arm: {figure} (users measured: {outcomes.measured[arm]:,})")
    if outcomes.interval:
        low, high = outcomes.interval
        echo(f"New minus old: {outcomes.difference:+.4g}, 95% interval {low:+.4g} to {high:+.4g}")
    if outcomes.verdict in ("higher", "lower"):
        echo(f"The new arm's outcome is {outcomes.verdict}.")
    else:
        echo("The arms are too small to tell them apart. Measure more users.")
