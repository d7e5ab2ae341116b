"""Guess the roles of a table's columns from their names and values."""

import re
from collections.abc import Sequence
from itertools import chain

import numpy as np

from contest.commands.init.draft import Draft, DraftSection
from contest.commands.init.survey import Survey, share_found
from contest.commands.init.vectors import vector_columns
from submissions.errors import FileError
from submissions.formats.lists import split_items
from submissions.formats.roles import find_role
from submissions.tables.header import plain_name
from submissions.tables.table import LIST_SEPARATOR, Column, distinct, pair_codes

_DATE = r"^\d{1,4}[-/.]\w{1,3}[-/.]\d{2,4}"
_NAMES = ("title", "name")
_CODE = r"(?i)(^|[\W_])(id|code|no|type|category|group|zip)$|[a-z](?-i:I[dD]|Code|No)$"


def next_item(file: Survey) -> str | None:
    """Return the column with the item that follows each of a file's lists, if it has one."""
    named = (name for name in file.names if re.match("(next|target)(item|prod)", plain_name(name)))
    return next(named, None) if file.list_column else None


def pair_columns(file: Survey, sample: Survey | None = None) -> tuple[str, str] | None:
    """Return a file's user and item columns by their names, or by position where it has none."""
    if file.format == "lists":
        return None if file.table["item"].empty().all() else ("user", "item")
    if file.headless or file.unpivoted:
        return file.names[0], file.names[1]
    item = file.list_column or find_role(file.names, "item")
    user = _named_user(file, sample) or (item and find_role(file.names, "basket"))
    return (user, item) if user and item and user != item else None


def likely_pair(
    file: Survey, sample: Survey | None, others: list[Survey]
) -> tuple[str, str] | None:
    """Return two columns of repeating ids in a table with unfamiliar names, if the data agrees.

    Another file must name the same users or the sample the same items, unless the table has no
    other columns of ids. A table with a row for each person has pairs of traits, which are neither.
    """
    ids = [
        name
        for name in file.names
        if 5 < file.variety(name) < 0.9 * len(file.table)
        and not any(find_role([name], role) for role in ("time", "rating", "event", "weight"))
        and file.share(name, rf"{_DATE}|^-?\d+[.,]\d*[1-9]$") < 0.1
    ]
    listed = sample and Column.of(split_items(sample.table[sample.names[-1]].values)[1])
    asked = [each.table[each.names[0]] for each in filter(None, (sample, *others)) if each.names]

    def evidence(pair: tuple[str, str]) -> tuple[bool, bool]:
        users, items = (file.table[name] for name in pair)
        joins = any(share_found(each, users) > 0.5 for each in asked)
        return bool(listed and share_found(listed, items) > 0.9), joins

    user, item = _named_user(file, sample), find_role(file.names, "item")
    pairs = [
        (one, other)
        for one in ([user] if user else ids)
        for other in ([item] if item else ids)
        # An order has one customer, and an item one category: neither is a user with its items.
        if one != other and not _one_implies_the_other(file, one, other)
    ]
    if not (pair := max(pairs, key=evidence, default=None)):
        return None
    is_entity_table = file.variety(file.names[0]) == len(file.table) and len(file.names) > 5
    return pair if user or any(evidence(pair)) or not is_entity_table else None


def _named_user(file: Survey, sample: Survey | None) -> str | None:
    asked = [name for name in (sample.names[:1] if sample else ()) if not find_role([name], "row")]
    return find_role(file.names, "user") or find_role(file.names, "user", {"user": asked})


def _one_implies_the_other(file: Survey, one: str, other: str) -> bool:
    n_pairs = len(distinct(pair_codes(file.table[one].codes, file.table[other].codes)))
    return n_pairs <= 1.05 * max(file.variety(one), file.variety(other))


def interaction_roles(
    file: Survey, pair: tuple[str, str], sample: Survey | None, draft: Draft
) -> dict[str, str]:
    """Return the column for each further role that a table of interactions seems to have."""
    roles: dict[str, str] = {}
    hints = (
        {"rating": [name for name in sample.names[-1:] if _is_graded(file, name)]} if sample else {}
    )
    for role in ("time", "rating", "weight", "event", "basket"):
        free = [name for name in file.names if name not in (*pair, *roles.values())]
        name = find_role(free, role, hints)
        name = name or next((each for each in free if _looks_like(file, each, role)), None)
        if name and (flaw := _flaw(file, name, role)):
            draft.unknown.append(f"Whether `{name}` is the {role}, so it is left out: {flaw}")
        elif name:
            roles[role] = name
    return roles


def measures(file: Survey, taken: list[str]) -> list[str]:
    """Return the other columns that hold quantities, as opposed to codes or serial numbers."""
    return [
        name
        for name in file.names
        if name not in taken
        and not re.search(_CODE, name)
        and not find_role([name], "row")
        and not (find_role([name], "time") and file.share(name, r"^\d{5,}([.,]\d+)?$") > 0.9)
        and file.variety(name) > 1
        and (values := file.numbers(name)) is not None
        and not np.array_equal(np.diff(values), np.ones(len(values) - 1))
    ]


def describe_triplets(file: Survey, section: DraftSection) -> None:
    """Give roles to a sparse matrix of facts, which is stored as row, column and value."""
    column, value = file.names[1:]
    if file.variety(column) == 1:
        section.guess("numbers", [value], "the matrix has one column")
    else:
        section.guess("tags", [column], "each column of the matrix is a tag")
        section.guess("tag_weight", value if file.variety(value) > 1 else None, "its values")


def describe_facts(
    file: Survey,
    id_column: str,
    section: DraftSection,
    are_items: bool,
    without: Sequence[str] = (),
    vector_files: Sequence[str] = (),
) -> bool:
    """Give each column of an item or user table a role. Return whether any has one."""
    roles: dict[str, list[str]] = {}
    vectors = {} if without else vector_columns(file)
    without = [*without, *chain.from_iterable(vectors.values())]
    numbers = measures(file, [id_column])
    for name in file.names:
        if name not in (id_column, *without) and (
            role := _fact_role(file, name, name in numbers, are_items)
        ):
            roles.setdefault(role, []).append(name)
    # Tables such as (item, feature, value) mean a tag by each feature and value together.
    tags: list[str | list[str]] = list(roles.get("tags", []))
    if len(tags) == 2 == len(file.names) - 1 and file.variety(id_column) < len(file.table) / 2:
        tags = [roles["tags"]]
    section.guess("tags", tags, "values that rows share")
    for mark in "|;":
        if any(file.share(name, f"[{mark}]") > 0.05 for name in roles.get("tags", [])):
            section.guess("tag_separator", mark, "it stands between values")
            break
    text = sorted(roles.get("text", []), key=lambda name: plain_name(name) not in _NAMES)
    section.guess("text", text, "free text; the first is shown as the name")
    section.guess("numbers", roles.get("numbers"), "quantities")
    section.guess("links", roles.get("links"), "by name; it should hold another item's id")
    section.guess("created", roles.get("created", [""])[0], "holds dates")
    section.guess("true_count", roles.get("true_count", [""])[0], "each item's full count")
    section.guess("vectors", [*vectors, *vector_files], "as many numbers for every row")
    return bool(roles or vectors or vector_files)


def _fact_role(file: Survey, name: str, is_measure: bool, are_items: bool) -> str | None:
    variety, plain = file.variety(name), plain_name(name)
    n_filled = np.count_nonzero(~file.table[name].empty())
    if variety < 2:
        return None
    if are_items and re.match("parent|forkof|forkedfrom", plain):
        return "links"
    if file.share(name, _DATE) > 0.9 or re.match("created|released|published", plain):
        return None if isinstance(file.times(name), FileError) else "created"
    if is_measure:
        return "true_count" if are_items and plain in ("watchers", "truecount") else "numbers"
    if are_items and plain in _NAMES:
        return "text"
    if file.share(name, f"[|{LIST_SEPARATOR}]") > 0.05:
        return "tags"
    if file.share(name, r"\S\s+\S") > 0.5 and variety > 0.5 * n_filled:
        return "text"
    return "tags" if variety < 0.9 * n_filled else None


def _looks_like(file: Survey, name: str, role: str) -> bool:
    if role == "time":
        return file.share(name, _DATE + r"|^\d{9,10}$|^1\d{12}$" * file.headless) > 0.9
    if (
        file.headless
        and role in ("rating", "weight")
        and (values := file.numbers(name)) is not None
    ):
        return role == "weight" or np.nanmax(values) <= 10
    is_verdict = find_role([name], "score") or find_role([name], "relevance")
    return role == "rating" and bool(is_verdict) and _is_graded(file, name)


def _is_graded(file: Survey, name: str) -> bool:
    few = name in file.names and 2 <= file.variety(name) <= 101
    return few and not find_role([name], "rank") and file.numbers(name) is not None


def _flaw(file: Survey, name: str, role: str) -> str | None:
    if role != "basket" and file.table[name].empty().any():
        return "some rows have no value."
    if role == "time":
        times = file.times(name)
        if isinstance(times, FileError):
            return str(times)
        return "some rows have no value." if np.isnan(times).any() else None
    if role == "event":
        return "it has too many values." if file.variety(name) > 50 else None
    if role == "basket":
        return None
    values = file.numbers(name)
    if values is None or np.isnan(values).any():
        return "not every value is a number."
    return "some values are negative." if role == "weight" and values.min() < 0 else None
