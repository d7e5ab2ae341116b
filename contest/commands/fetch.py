"""Joins a contest to the GitHub fetcher: which repos it names, and where their facts go."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from algos.data.dataset import Dataset
from contest.config import Config
from contest.errors import ContestError
from contest.loading import Contest, load_contest
from contest.loading.files import expand
from contest.progress import Progress
from contest.storage.foreign_files import keep, keeping_foreign
from contest.storage.workspace import Workspace, replacing, scratch
from extra_data import export
from extra_data.facts import Basics, Repo, is_repo_name
from extra_data.fetcher import Fetcher
from extra_data.limits import Clock
from extra_data.observer import Observer
from extra_data.plan import Plan
from extra_data.server import Server
from extra_data.store import open_store
from submissions.tables.text import counted

STORE_NAME = "github.sqlite"
_ID_AS_NAME = re.compile(r"[\w-]+/[\w.-]+", re.ASCII)


@dataclass(frozen=True)
class Fetched:
    """How a run went. `statuses` counts the table's rows, and `failures` the facts left open."""

    table: Path | None
    statuses: Counter[str]
    requests: int
    failures: Counter[str]


def named_repos(config: Config, workspace: Workspace, progress: Progress) -> list[Repo]:
    """Return the items that have an `owner/name`, those with the most users first."""
    contest = _load_own_facts(config, workspace)
    dataset = contest.dataset
    ids = contest.item_ids[: dataset.n_catalogue].to_pylist()
    if contest.item_names is not None:
        names = contest.item_names.to_pylist()
    else:
        names = [item_id if _ID_AS_NAME.fullmatch(item_id) else "" for item_id in ids]
        # A few ids with a slash, such as sizes, are no reason to send them to GitHub.
        if 2 * names.count("") >= len(names):
            names = [""] * len(names)
    users, first_seen = _users_and_first_times(dataset)
    created = dataset.items.created
    repos = [
        Repo(ids[item], names[item], _known(created, item), _known(first_seen, item))
        for item in np.argsort(-users[: len(ids)], kind="stable").tolist()
        if is_repo_name(names[item])
    ]
    if not repos:
        raise ContestError(
            f"{config.path}: this contest names no GitHub repos. Add an [[items]] table with "
            'format = "github-repos", or use `owner/name` as the item ids.'
        )
    if unnamed := len(ids) - len(repos):
        progress.note(f"Leaving out {counted(unnamed, 'item')} with no `owner/name`.")
    return repos


def _load_own_facts(config: Config, workspace: Workspace) -> Contest:
    """Load without github.csv, whose dates would only ever agree with GitHub's."""
    table = (workspace.out / export.FILE_NAME).resolve()

    def is_fetched(pattern: str) -> bool:
        paths = [config.folder / pattern, *expand(config.folder, pattern)]
        return any(path.resolve() == table for path in paths)

    # Without their text, other tables cannot pass a title off as a repo's name.
    own = tuple(
        source.model_copy(update={"text": ()})
        for source in config.items
        if not any(map(is_fetched, source.path))
    )
    with scratch(workspace.cache) as empty:
        own_config = config.model_copy(update={"items": own})
        return load_contest(own_config, Workspace(empty), Progress())


def _users_and_first_times(dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
    events, n_items = dataset.events, dataset.n_items
    pairs = np.unique(events.pair_codes(n_items))
    first = np.full(n_items, np.inf)
    if events.time is not None:
        np.minimum.at(first, events.item, events.time)
    return np.bincount(pairs % n_items, minlength=n_items), first


def _known(times: np.ndarray | None, item: int) -> float | None:
    return float(times[item]) if times is not None and np.isfinite(times[item]) else None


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
                with keeping_foreign(workspace, progress, table), replacing(table) as temporary:
                    statuses = export.write_table(temporary, repos, store)

        if table.exists() and not has_answers():
            progress.note(
                f"{table} is not from this folder's store; kept as {keep(workspace, table)}."
            )
        if refresh and store.refreshing:
            progress.note("Going on with the refresh that was cut short.")
        plan = Plan(store, repos[:limit], only, refresh, clock.now(), bool(server.token))
        fetcher = Fetcher(plan, server, store, clock, observer, publish)
        fetcher.run()
    return Fetched(table if statuses else None, statuses, fetcher.client.requests, fetcher.failures)
