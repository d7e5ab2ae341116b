"""Between ids and numbers: find a user, and name items and sources."""

from typing import Any

import numpy as np

from algos.data.histories import Histories
from contest.commands.explain.results import Item, Seen
from contest.errors import ContestError
from contest.loading import Contest
from submissions.tables.arrow import positions, take, texts
from submissions.tables.text import shown


def find_user(contest: Contest, user: str) -> int:
    """Return the number of the user with this id, or of the one behind this submission row."""
    wanted, targets = texts([user.encode(errors="replace").decode()]), contest.targets
    # Rows with no user are kept under the empty id.
    if user and (number := positions(wanted, contest.user_ids)[0]) >= 0:
        return int(number)
    if (row := positions(wanted, targets.row_ids)[0]) >= 0:
        return int(targets.users[row])
    raise ContestError(
        f"there is no user {shown(user)} in the interactions or the targets of "
        f"{contest.config.path}. Spell the id as the files do, such as "
        f"{shown(contest.user_ids[int(targets.users[0])])}; case and leading zeros count."
    )


def imported(contest: Contest) -> list[str]:
    """Return the sources that were made elsewhere, and so answer only what they were asked."""
    return [name for name, settings in contest.config.sources.items() if settings.get("lists")]


def named(contest: Contest, items: np.ndarray) -> list[dict[str, Any]]:
    """Return the fields of an `Item` for each item number."""
    ids = take(contest.item_ids, items).to_pylist()
    names = [""] * len(ids)
    if contest.item_names is not None:
        names = take(contest.item_names, items).to_pylist()
    return [{"item": item, "name": name or None} for item, name in zip(ids, names, strict=True)]


def labels(contest: Contest, items: np.ndarray) -> list[Item]:
    """Return the id and name of each item number."""
    return [Item(**each) for each in named(contest, items)]


def history_of(contest: Contest, histories: Histories, query: int) -> list[Seen]:
    """Return one query's distinct items: the newest first or, with no order, by name."""
    events = histories.events.take(slice(*histories.starts[query : query + 2]))
    rows: dict[int, list[int]] = {}
    for row, item in reversed(list(enumerate(events.item.tolist()))):
        rows.setdefault(item, []).append(row)
    kinds = contest.dataset.kinds
    seen = [
        Seen(
            **item,
            rows=len(own),
            time=None if events.time is None else _stamp(events.time[own[0]]),
            # Through text, so that a float32 4.1 does not become 4.099999904632568.
            rating=None if events.rating is None else float(str(events.rating[own[0]])),
            events=()
            if events.kind is None
            else tuple(kinds[k] for k in np.unique(events.kind[own])),
        )
        for item, own in zip(named(contest, np.array(list(rows), int)), rows.values(), strict=True)
    ]
    if contest.dataset.ordered:
        return seen
    return sorted(seen, key=lambda each: (not each.name, each.label.casefold()))


def _stamp(seconds: float) -> str:
    return f"{np.datetime64(int(seconds), 's')}Z"
