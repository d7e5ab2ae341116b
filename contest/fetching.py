"""Joins a contest to the GitHub fetcher: which repos it names, and where their facts go."""

import hashlib
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from contest.errors import ContestError
from contest.progress import Progress
from contest.workspace import Workspace, replacing
from extra_data import export
from extra_data.facts import Basics, Repo
from extra_data.fetcher import Fetcher, Observer
from extra_data.limits import Clock
from extra_data.plan import Plan
from extra_data.server import Server
from extra_data.store import open_store

STORE_NAME = "github.sqlite"


@dataclass(frozen=True)
class Fetched:
    """How a run went. `statuses` counts the table's rows, and `failures` the facts left open."""

    table: Path | None
    statuses: Counter[str]
    requests: int
    failures: Counter[str]


def fetch_facts(
    repos: Sequence[Repo],
    workspace: Workspace,
    server: Server,
    *,
    limit: int | None = None,
    only: Collection[str] = (),
    refresh: bool = False,
    clock: Clock,
    observer: Observer,
    progress: Progress,
) -> Fetched:
    """Fetch for the first `limit` repos, and write all that is known of any of them to the table.

    Only the store is locked: a fetch can take days, and `blend` may run in the meantime.
    """
    table = workspace.out / export.FILE_NAME
    if table.exists() and not export.is_our_table(table):
        raise ContestError(
            f"{table}: fetch did not write this file and would replace it. "
            "Rename it, or give another --out."
        )
    statuses: Counter[str] = Counter()
    with open_store(workspace.state / STORE_NAME) as store:
        store.belong_to(server.name)

        def has_answers() -> bool:
            return any(store.get(Basics, repo.key) for repo in repos)

        def publish() -> None:
            nonlocal statuses
            if has_answers():
                with replacing(table) as temporary:
                    statuses = export.write_table(temporary, repos, store)

        if table.exists() and not has_answers():
            progress.note(f"{table} is not from this folder's store; kept as {_back_up(table)}.")
        if refresh and store.refreshing:
            progress.note("Going on with the refresh that was cut short.")
        plan = Plan(store, repos[:limit], only, refresh, clock.now())
        fetcher = Fetcher(plan, server, store, clock, observer, publish)
        fetcher.run()
    return Fetched(table if statuses else None, statuses, fetcher.client.requests, fetcher.failures)


def _back_up(table: Path) -> Path:
    content = table.read_bytes()
    copy = table.with_stem(f"{table.stem}-{hashlib.sha256(content).hexdigest()[:8]}")
    with replacing(copy) as temporary:
        temporary.write_bytes(content)
    return copy
