"""`contest history`."""

__lazy_modules__ = [
    "contest.cli.jobs",
    "contest.loading.files",
    "contest.storage",
    "contest.storage.history",
]

from pathlib import Path

import click

from contest.cli import options
from contest.cli.jobs import as_given, figure, span
from contest.cli.terminal import TerminalProgress, echo, print_json, print_table
from contest.loading.files import inputs_if_readable
from contest.storage import history as store
from contest.storage.history import Entry
from contest.storage.workspace import Workspace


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
    if show is not None and restore is not None:
        raise click.UsageError("Give --show or --restore, not both.")
    history, progress = store.History(Workspace(out)), TerminalProgress()
    if restore is not None:
        entry = history.restore(restore, progress, inputs_if_readable(config_path))
        if as_json:
            print_json({"entry": entry.id, "submission": out / entry.file, "notes": progress.notes})
        else:
            echo(f"Restored submission {entry.id} to {out / entry.file}")
    elif show is not None:
        entry = history.entry(show)
        if as_json:
            print_json(store.as_json(entry))
        else:
            _print_entries([entry], None)
            for name, value in entry.settings.items():
                echo(f"{name}: {value}")
            echo(f"\n{entry.config or ''}".rstrip())
    else:
        entries, current = history.entries(), history.current()
        if as_json:
            listed = [store.as_json(each) for each in entries]
            print_json({"entries": listed, "current": current and current.id})
        elif entries:
            _print_entries(entries, current)
        else:
            echo(f"There is no submission in the history of {out}. `contest blend` adds one.")


def _print_entries(entries: list[Entry], current: Entry | None) -> None:
    columns = {
        "id": [f"{each.id}{' *' * (each == current)}" for each in entries],
        "made": [f"{each.created.astimezone():%Y-%m-%d %H:%M}" for each in entries],
        "how": [each.origin + ", quick" * each.quick + ", best" * each.best for each in entries],
        "seed": [str(each.seed or 0) for each in entries],
        "file": [each.file for each in entries],
        "metric": [each.metric for each in entries],
        "estimate": [figure(each.estimate, each.metric) for each in entries],
        "95% interval": [span(each.interval, each.metric) for each in entries],
        "leaderboard": [as_given(each.leaderboard) for each in entries],
    }
    # What all entries share would only crowd a terminal.
    for name in ("seed", "file", "metric"):
        if len(set(columns[name])) == 1 < len(entries):
            del columns[name]
    print_table(list(columns), zip(*columns.values(), strict=True))
    if current:
        echo(f"* is in place as {current.file}.")
