"""`contest history`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from contest.cli import options
from contest.cli.terminal import TerminalProgress, print_json, print_table
from contest.workspace import Workspace

if TYPE_CHECKING:
    from contest.history import Entry


@click.command("history")
@click.option("--show", type=int, metavar="ID", help="Print one submission's settings and config.")
@click.option(
    "--restore",
    type=int,
    metavar="ID",
    help="Put this submission back in place. The file that it replaces is kept too.",
)
@options.config
@options.out
@options.as_json
def command(
    show: int | None, restore: int | None, config_path: Path, out: Path, as_json: bool
) -> None:
    """List past submissions with their estimates and leaderboard scores."""
    from contest import history as store

    if show is not None and restore is not None:
        raise click.UsageError("Give --show or --restore, not both.")
    history, progress = store.History(Workspace(out)), TerminalProgress()
    if restore is not None:
        entry = history.restore(restore, progress, config_path)
        if as_json:
            print_json({"entry": entry.id, "submission": out / entry.file, "notes": progress.notes})
        else:
            click.echo(f"Restored submission {entry.id} to {out / entry.file}")
    elif show is not None:
        entry = history.entry(show)
        if as_json:
            print_json(store.as_json(entry))
        else:
            _print_entries([entry], None)
            for name, value in entry.settings.items():
                click.echo(f"{name}: {value}")
            click.echo(f"\n{entry.config or ''}".rstrip())
    else:
        entries, current = history.entries(), history.current()
        if as_json:
            listed = [store.as_json(each) for each in entries]
            print_json({"entries": listed, "current": current and current.id})
        elif entries:
            _print_entries(entries, current)
        else:
            click.echo(f"There is no submission in the history of {out}. `contest blend` adds one.")


def _print_entries(entries: list["Entry"], current: "Entry | None") -> None:
    from contest.cli.jobs import figure, span

    print_table(
        ("id", "made", "how", "seed", "metric", "estimate", "95% interval", "leaderboard", "file"),
        (
            (
                f"{each.id}{' *' * (each == current)}",
                f"{each.created.astimezone():%Y-%m-%d %H:%M}",
                each.origin + ", quick" * each.quick,
                "-" if each.seed is None else str(each.seed),
                each.metric,
                figure(each.estimate, each.metric),
                span(each.interval, each.metric),
                "-" if each.leaderboard is None else f"{each.leaderboard:.10g}",
                each.file,
            )
            for each in entries
        ),
    )
    if current:
        click.echo("* is in place.")
