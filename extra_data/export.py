"""The stored facts as an item table, github.csv.

`repo` and `parent` are the contest's ids and `created` is YYYY-MM-DD. `cells` spells the lists,
and its `unguard` applies to every column. Unknown is empty; so are all the facts of a repo
that is missing, blocked or different.
"""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from extra_data.cells import SIZE_SEPARATOR, guard, list_cell
from extra_data.facts import TRUSTED, Basics, Languages, People, Repo, status
from extra_data.store import Store

FILE_NAME = "github.csv"
COLUMNS = (
    "repo",
    "watchers",
    "collaborators",
    "parent",
    "created",
    "languages",
    "topics",
    "status",
    "fetched_at",
)


def write_table(path: Path, repos: Sequence[Repo], store: Store) -> Counter[str]:
    """Write a row for each repo that has an answer, in the order given; count them by status."""
    statuses: Counter[str] = Counter()
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        writer.writeheader()
        for row in _rows(repos, store):
            writer.writerow(row)
            statuses[row["status"]] += 1
    return statuses


def is_our_table(path: Path) -> bool:
    """Whether the file starts with the header that `write_table` writes."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.readline(1000).strip() == ",".join(COLUMNS)


def _rows(repos: Sequence[Repo], store: Store) -> Iterator[dict[str, str]]:
    ids = _ids_by_current_name(repos, store)
    for repo in repos:
        if (record := store.get(Basics, repo.key)) is None:
            continue
        basics = record.answer
        row = {
            "repo": guard(repo.id),
            "status": status(repo, basics),
            "fetched_at": f"{datetime.fromtimestamp(record.fetched_at, UTC):%Y-%m-%dT%H:%M:%SZ}",
        }
        if row["status"] in TRUSTED:
            people, languages = store.get(People, repo.key), store.get(Languages, repo.key)
            row |= {
                "watchers": "" if basics.watchers is None else str(basics.watchers),
                "collaborators": list_cell(people.answer.humans) if people else "",
                "parent": guard(ids.get(basics.parent.lower(), "")),
                "created": basics.created.date().isoformat() if basics.created else "",
                "languages": _languages_cell(languages.answer) if languages else "",
                "topics": list_cell(basics.topics),
            }
        yield row


def _languages_cell(languages: Languages) -> str:
    largest_first = sorted((languages.sizes or {}).items(), key=lambda pair: (-pair[1], pair[0]))
    return list_cell(f"{name}{SIZE_SEPARATOR}{size}" for name, size in largest_first)


def _ids_by_current_name(repos: Sequence[Repo], store: Store) -> dict[str, str]:
    """GitHub names a fork's parent as it is called today, which may not be the contest's name."""
    presumed: dict[str, str] = {}
    confirmed: dict[str, str] = {}
    for repo in repos:
        if (record := store.get(Basics, repo.key)) is None:
            presumed.setdefault(repo.key, repo.id)
        elif status(repo, record.answer) in TRUSTED:
            confirmed.setdefault(record.answer.current_name.lower(), repo.id)
    return presumed | confirmed
