"""`contest feedback`."""

__lazy_modules__ = ["contest.storage.history"]

from pathlib import Path

import click

from contest.cli import options
from contest.cli.terminal import echo, print_json
from contest.storage.history import History
from contest.storage.workspace import Workspace


def _score(context: click.Context, argument: click.Parameter, text: str) -> float | None:
    try:
        return None if text.strip().lower() == "none" else float(text)
    except ValueError:
        raise click.BadParameter(
            f"{text!r} is not a plain number. Write it like 0.0231 or 1360, with no comma or %."
        ) from None


@click.command("feedback")
@click.argument("number", metavar="ID", type=int)
@click.argument("score", callback=_score)
@options.config
@options.out
@options.as_json
def command(number: int, score: float | None, config_path: Path, out: Path, as_json: bool) -> None:
    """Record a past submission's leaderboard score.

    ID is its number in `contest history`. A second SCORE corrects the first, and `none` removes it.
    """
    history = History(Workspace(out))
    before, entry = history.entry(number).leaderboard, history.record(number, score)
    if as_json:
        print_json(
            {"entry": number, "leaderboard": score, "replaced": before, "estimate": entry.estimate}
        )
        return
    now = "has no leaderboard score" if score is None else f"scored {score:.10g} on the leaderboard"
    replaced = "" if before in (None, score) else f", instead of {before:.10g}"
    echo(f"Submission {number} {now}{replaced}.")
