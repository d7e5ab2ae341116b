"""`contest fetch`: facts from GitHub into an item table."""

__lazy_modules__ = [
    "contest.commands.fetch",
    "contest.config",
    "contest.storage.workspace",
    "extra_data.limits",
    "extra_data.server",
    "rich",
    "rich.console",
    "rich.progress",
]

import os
from contextlib import closing
from pathlib import Path

import click
from rich import progress
from rich.console import Console
from rich.progress import Progress as Bars

from contest.cli import options
from contest.cli.stopping import resumable
from contest.cli.terminal import TerminalProgress, echo, print_json
from contest.commands.fetch import Fetched, fetch_facts, named_repos
from contest.commands.fetch_progress import FetchProgress
from contest.config import load_config
from contest.storage.workspace import Workspace
from extra_data import FIELDS
from extra_data.limits import Clock, Quota
from extra_data.server import server_at


@click.command("fetch")
@options.config
@options.out
@click.option(
    "--api-url",
    default="https://api.github.com",
    metavar="URL",
    show_default=True,
    help="The API's address; for GitHub Enterprise Server, https://HOST/api/v3.",
)
@click.option(
    "--limit", type=click.IntRange(min=1), metavar="N", help="Only the N most watched repos."
)
@click.option(
    "--only",
    type=click.Choice(FIELDS, case_sensitive=False),
    multiple=True,
    help="Only this field, and any that the same requests bring. May be repeated.",
)
@click.option(
    "--refresh",
    is_flag=True,
    help="Ask again for repos with under 1,000 watchers, and for records two days old.",
)
@options.as_json
def command(
    config_path: Path,
    out: Path,
    api_url: str,
    limit: int | None,
    only: tuple[str, ...],
    refresh: bool,
    as_json: bool,
) -> None:
    """Fetch watch counts, collaborators and more from GitHub.

    Writes github.csv, which run-all and blend use by themselves. A token in GITHUB_TOKEN makes
    it far quicker. Stop it at any time: the next run goes on from there.
    """
    server = server_at(api_url, os.environ.get("GITHUB_TOKEN"))
    workspace, progress = Workspace(out), TerminalProgress()
    repos = named_repos(load_config(config_path), workspace, progress)
    display = Display(progress)
    with resumable("What was fetched is kept"), closing(display):
        fetched = fetch_facts(
            repos,
            workspace,
            server,
            limit=limit,
            only=only,
            refresh=refresh,
            clock=Clock(),
            observer=display,
            progress=progress,
        )
    _report(fetched, len(repos), as_json)
    if fetched.failures:
        causes = ", ".join(f"{cause} ({n:,})" for cause, n in fetched.failures.most_common())
        echo(f"Some facts got no answer: {causes}. Run again to ask for them.", err=True)
        raise click.exceptions.Exit(1)


def _report(fetched: Fetched, n_repos: int, as_json: bool) -> None:
    if as_json:
        print_json(
            {
                "table": fetched.table and str(fetched.table),
                "repos": n_repos,
                "statuses": fetched.statuses,
                "requests": fetched.requests,
                "failures": fetched.failures,
            }
        )
    elif fetched.table:
        statuses = ", ".join(f"{n:,} {status}" for status, n in fetched.statuses.most_common())
        echo(
            f"Wrote {fetched.table}: {fetched.statuses.total():,} of {n_repos:,} repos "
            f"({statuses}). Requests sent: {fetched.requests:,}."
        )


class Display(FetchProgress):
    """Shows the quota beside each bar, and prints above it."""

    def __init__(self, told: TerminalProgress) -> None:
        super().__init__(told)
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        self._bar: Bars | None = None

    def say(self, message: str) -> None:
        self._console.print(message)

    def stage(self, label: str, total: int) -> None:
        self.close()
        self._bar = progress.Progress(
            progress.TextColumn("{task.description:<14}"),
            progress.BarColumn(16),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.fields[quota]}"),
            console=self._console,
            redirect_stdout=False,
        )
        self._bar.add_task(label, total=total, quota="")
        self._bar.start()

    def advance(self, quota: Quota | None) -> None:
        if self._bar:
            left = f"quota {quota.remaining:,}/{quota.limit:,}" if quota else ""
            self._bar.update(self._bar.task_ids[0], advance=1, quota=left)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None
