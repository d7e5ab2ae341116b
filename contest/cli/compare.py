"""`contest compare`: whether one submission really beats another."""

__lazy_modules__ = [
    "contest.commands.entries",
    "contest.evaluation.compare",
    "contest.evaluation.inputs",
]

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from contest.cli import judging, options
from contest.cli.judging import figure, span
from contest.cli.terminal import TerminalProgress, echo, print_json, print_table
from contest.commands.entries import compare
from contest.evaluation.compare import Comparison
from contest.evaluation.inputs import ListInputs
from contest.storage.workspace import Workspace


@click.command("compare")
@click.argument("first", metavar="A", type=judging.ENTRY)
@click.argument("second", metavar="B", type=judging.ENTRY)
@click.option("--key", type=judging.FILE, help="The right answers. Past submissions need none.")
@judging.metric
@judging.false_positives
@judging.lists
@options.config
@options.out
@options.seed
@options.as_json
def command(
    first: Path,
    second: Path,
    key: Path | None,
    lists: bool,
    config_path: Path,
    out: Path,
    seed: int,
    as_json: bool,
    **scoring: Any,
) -> None:
    """Say whether submission B differs from A by more than chance.

    With --metric no config is needed. If there is one, each user group is compared too. A and B
    may be ids of the history or --out folders, which with no --key are tested on their hold-outs.
    """
    config, progress = judging.optional_config(config_path), TerminalProgress()
    inputs = ListInputs(config, Workspace(out), lists)
    found = compare([first, second], key, inputs, progress, seed, **scoring)
    if as_json:
        print_json(asdict(found) | {"notes": progress.notes})
    else:
        echo(f"{found.metric} of A, {first}, and B, {second}")
        _show(found)


def _show(found: Comparison) -> None:
    print_table(
        ["group", "users", "A", "B", "B - A", "95% interval", "p", "wins", "losses", "ties"],
        [
            [
                name,
                *map(figure, (part.users, part.first, part.second)),
                figure(part.difference, "+"),
                span(part.interval, "+"),
                f"{part.p_value:.3f}",
                *map(figure, (part.wins, part.losses, part.ties)),
            ]
            for name, part in (found.groups | {"all": found}).items()
        ],
    )
    verdicts = {
        "first": "A is better than B, beyond chance.",
        "second": "B is better than A, beyond chance.",
        None: "Chance alone could explain the difference.",
    }
    echo(f"{verdicts[found.better]} A win is a user for whom B is better.")
    if saving := found.saving:
        (before, after), (low, high) = saving.false_positives, saving.interval
        echo(
            f"False positives above {saving.threshold:g}: A has {before:,} and B has {after:,}. "
            f"Cost saved by B: {saving.cost_saved:,.10g} (95% interval {low:,.6g} to {high:,.6g})."
        )
