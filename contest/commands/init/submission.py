"""Draft the [submission] table, from the organiser's sample where there is one."""

import re

from contest.commands.init.draft import Draft
from contest.commands.init.shapes import guess_objectives
from contest.commands.init.survey import Survey, overlap
from submissions.formats.layout import Layout
from submissions.formats.roles import are_places, find_role
from submissions.tables.arrow import positions, texts
from submissions.tables.table import Column


def looks_like_a_sample(file: Survey) -> bool:
    """Return whether a table gives one and the same list to every id, whatever it is called."""
    if file.format != "table" or len(file.names) < 2 or len(file.table) < 5:
        return False
    ids, *lists = file.names
    if file.variety(ids) < len(file.table) or any(file.variety(name) > 1 for name in lists):
        return False
    if len(lists) > 1:
        return len(lists) > 2 and are_places(lists)
    return file.share(lists[0], r"\d\S*[ ,]+\S*\d\S*[ ,]+\S*\d") == 1


def user_column(sample: Survey) -> str:
    """Return the column that should hold the sample's users."""
    return find_role(sample.names, "user") or sample.names[0]


def row_id_of_users(sample: Survey, users: Column) -> str | None:
    """Return the `row_id` that makes the sample's first id from a user's, as in `71_clicks`."""
    ids = sample.table[user_column(sample)]
    if overlap(ids, users):
        return None
    first = ids[0]
    for mark in re.finditer(r"[\W_]", first[:300]):
        head, tail = first[: mark.start()], first[mark.end() :]
        known = positions(texts([head, tail]), users.values) >= 0
        if known.any():
            return f"{{user}}{mark[0]}{tail}" if known[0] else f"{head}{mark[0]}{{user}}"
    return None


def guess_row_id(draft: Draft, sample: Survey, users: Column | None, kinds: list[str]) -> None:
    """Say how the sample's ids are made: from these users, or from pairs if there are none.

    `kinds` are the event types of the interactions.
    """
    section = draft.only("submission")
    if users is None:
        if len(sample.names) == 2:
            mark = re.search(r"[\W_]", sample.table[sample.names[0]][0])
            section.guess("row_id", f"{{user}}{mark[0] if mark else '_'}{{item}}", "its ids")
    elif template := row_id_of_users(sample, users):
        if guess_objectives(draft, template, sample.table[user_column(sample)], kinds):
            return
        section.guess("row_id", template, "as in the sample's first row")
        draft.unknown.append(
            "Whether the sample has several rows for a user, such as one for each event type. "
            "If so, give each kind its [[objectives]]."
        )


def guess_format(draft: Draft, users: Column, items: Column) -> str:
    """Without a sample, choose a format that can hold the ids. Return a name for the file."""
    lists = Layout(format="lists", separator=":", item_separator=",")
    section = draft.only("submission")
    unfit = lists.cannot_hold_items(items.values)[items.codes].mean()
    if unfit > 0.01 or lists.cannot_hold_users(users.values).any():
        section.guess("format", "long", "user,item,rank, since ids hold spaces or commas")
        return "submission.csv"
    section.guess("format", "lists", "user:item,item; or kaggle, long, trec")
    return "results.txt"
