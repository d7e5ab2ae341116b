"""A contest's rows and tables as the columns that a user knows."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from algos.data.arrays import array_digest
from algos.data.dataset import Events
from contest.loading import Contest, github
from contest.loading.files import Reader
from contest.progress import Progress
from submissions.tables.arrow import take, texts, to_bytes
from submissions.tables.table import LIST_SEPARATOR, Column, first_rows


def event_columns(events: Events, kinds: tuple[str, ...]) -> dict[str, Any]:
    """Return the columns that the events have, with users and items still as numbers."""
    roles = ("user", "item", "time", "weight", "rating", "basket")
    columns = {role: values for role in roles if (values := getattr(events, role)) is not None}
    if events.kind is not None:
        columns["event"] = take(texts(kinds), events.kind)
    return columns | {name: each for name, each in events.numbers.items() if name not in columns}


def fact_table(contest: Contest, section: str) -> pa.Table:
    """Return `id` and the named columns of the "items" or "users" tables, a row for each number.

    Columns with a numeric role are numbers, and the rest text. An id's first value wins.
    """
    ids = contest.item_ids if section == "items" else contest.user_ids
    facts, reader = getattr(contest.dataset, section), Reader(contest.config, Progress())
    columns: dict[str, Any] = {}

    def state(name: str, who: np.ndarray, cells: Column) -> None:
        rows = np.flatnonzero((who >= 0) & ~cells.empty())
        rows = rows[first_rows(who[rows])]
        codes = np.full(len(ids), -1)
        codes[who[rows]] = cells.codes[rows]
        values = pc.replace_substring(cells.values, LIST_SEPARATOR, "|")
        stated = values.take(pa.array(codes, mask=codes < 0))
        columns[name] = pc.coalesce(columns.get(name, stated), stated)

    for position, source in enumerate(getattr(contest.config, section)):
        place = (section, position)
        if source.format == "github-repos":
            said = github.read_repos(reader, source, place)
            for name, tags in said.tags.items():
                state(name, said.ids.find(ids)[tags.rows], tags.names)
            state("parent", said.ids.find(ids), said.links["parent"])
        elif source.id:
            source = reader.resolved(source, place)
            names = [name for group in source.tags for name in group]
            names += [*source.text, *source.links, *source.keep]
            table = reader.read(source, place, [source.id, *names])
            who = table[source.id or ""].find(ids)
            for name in names:
                state(name, who, table[name])
    columns |= facts.numbers | facts.public_ratings
    for role in ("created", "true_count"):
        if (values := getattr(facts, role)) is not None:
            columns[role] = values
    return pa.table({"id": ids} | columns | {"id": ids})


def ids_digest(contest: Contest) -> str:
    """Hash the spelling of every id."""
    parts = (*to_bytes(contest.user_ids), *to_bytes(contest.item_ids))
    return array_digest({str(place): part for place, part in enumerate(parts)})
