"""Read every table of a config and number its users and items."""

__lazy_modules__ = [
    "contest.loading.derived_columns",
    "contest.loading.request_arrays",
    "contest.loading.requests",
]

import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from algos.data.dataset import Dataset, Rules
from contest.config import Config
from contest.config.tables import PairTable
from contest.errors import ContestError
from contest.loading import github
from contest.loading.contest import Targets
from contest.loading.derived_columns import without_derived_columns
from contest.loading.events import event_kinds, join_logs, read_log
from contest.loading.facts import Merger, Statements, read_facts
from contest.loading.files import Reader, pair_names
from contest.loading.ids import numbered, require_overlap
from contest.loading.layout import layout_of, read_item_map
from contest.loading.request_arrays import join_requests, without_copies
from contest.loading.requests import read_requests
from contest.loading.targets import TargetRows, read_targets
from submissions.tables.arrow import concat, is_empty, positions, take, text, texts
from submissions.tables.table import Column
from submissions.tables.text import counted, shown

_TOTALS = re.compile("(grand )?totals?:?|sum", re.IGNORECASE)
_TOO_MANY_STRANGERS = 5  # a few items that are all unknown may simply be new
_STRAY_SHARE = 0.01  # of the candidates: so few may lack interactions by accident
_FACT_READERS = {"github-repos": github.read_repos, "github-languages": github.read_languages}

Listing = tuple[Column | None, Column]  # users, if the table has them, and items


def build(reader: Reader, fetched: Path | None) -> dict[str, Any]:
    """Return the fields of a `Contest` that come from the content of its files."""
    config = reader.config
    logs = [
        read_log(reader, source, ("interactions", position))
        for position, source in enumerate(config.interactions)
    ]
    shown_items: list[pa.Array] = []
    if config.requests:
        logged, asked_requests = read_requests(reader)
        logs.append(logged.chosen_rows(logs, bool(config.requests.item)))
        shown_items = [logged.items.values] * bool(config.requests.item)
    kinds, ordered = (
        event_kinds(config, logs),
        all(log.source.time or log.source.ordered for log in logs),
    )
    learned = numbered(log.ids["user"].values for log in logs if log.source.fit)
    named = concat([learned, numbered((log.named for log in logs), learned)])
    seen = numbered([*shown_items, *(log.ids["item"].values for log in logs if log.source.fit)])
    user_tables = _fact_tables(reader, "users", named)

    def may_be_new(users: Column) -> bool:
        described = ((table.ids.find(users.values) >= 0).any() for table in user_tables)
        return config.holdout.users == "others" or any(described)

    if config.requests:
        users = asked_requests.users or Column.blank(len(asked_requests.ids))
        rows = TargetRows(users, asked_requests.ids)
    else:
        rows = read_targets(reader, named, may_be_new)
    item_tables = _fact_tables(reader, "items", seen)
    if fetched:
        item_tables.append(github.read_fetched(reader, fetched))
    everyone = concat([named, rows.users.values])
    candidates = _listing(reader, config.candidates, "candidates", everyone, seen)
    given = _listing(reader, config.holdout, "holdout", named, seen)
    excluding = bool(config.candidates and config.candidates.exclude)

    offered = [candidates[1].values] if candidates and not excluding else []
    # Fetched facts describe the catalogue, and never add to it.
    listed = [table.ids.values for table in item_tables[: len(config.items)]]
    catalogue = numbered([seen, *listed, *offered])
    asked_items = [log.ids["item"] for log in logs if not log.source.fit]
    for log in logs:
        if not log.source.fit and len(log.ids["item"].values) >= _TOO_MANY_STRANGERS:
            require_overlap(", ".join(log.source.path), "item", log.ids["item"], catalogue)
    if config.targets and rows.items and len(rows.items.values) >= _TOO_MANY_STRANGERS:
        require_overlap(", ".join(config.targets.path), "item", rows.items, catalogue)
    asked_items += [column for column in (rows.items, given and given[1]) if column is not None]
    if shown_items:
        asked_items.append(asked_requests.items)
    item_ids = concat([catalogue, numbered((c.values for c in asked_items), catalogue)])
    answered = [given[0].values] if given and given[0] is not None else []
    asked = numbered([named[len(learned) :], rows.users.values, *answered], learned)
    events, anonymous = join_logs(logs, learned, asked, item_ids, kinds, reader.threads)
    if config.requests:
        events = without_copies(events)
    user_ids = concat([learned, pa.repeat(text(""), len(anonymous)), asked])

    written = _written_ids(reader, item_ids)
    allowed = _writable(reader, item_ids, written, rows.row_ids)
    per_user = None
    if candidates and candidates[0] is not None:
        per_user = _matrix(candidates, user_ids, item_ids)
    elif candidates:
        allowed &= (positions(item_ids, candidates[1].values) >= 0) != excluding
    is_new = np.arange(len(item_ids)) < len(catalogue)
    is_new[events.item[events.learnable]] = False
    if config.holdout.kind == "new_items" and (per_user is None or excluding):
        allowed &= is_new
    items = Merger(item_tables, item_ids, reader.progress)
    people = Merger(user_tables, user_ids, reader.progress)
    dataset = Dataset(
        events=events,
        n_users=len(user_ids),
        n_items=len(item_ids),
        n_catalogue=len(catalogue),
        anonymous=anonymous,
        ordered=ordered,
        kinds=kinds,
        removals=tuple(map(kinds.index, config.removals)),
        items=items.facts(item_ids),
        users=people.facts(item_ids),
        rules=Rules(
            allowed=None if allowed.all() else allowed,
            only=None if excluding else per_user,
            forbidden=per_user if excluding else None,
            asks_for_new=_asks_for_new(config, is_new, allowed, per_user),
        ),
    )
    if (config.items or config.users) and len(events):
        dataset = without_derived_columns(dataset, config, reader.progress)
    requests = None
    if config.requests:
        requests = join_requests(reader, logged, asked_requests, user_ids, item_ids)
    return {
        "dataset": dataset,
        "requests": requests,
        "logged_ids": logged.ids if requests else None,
        "user_ids": user_ids,
        "item_ids": item_ids,
        "targets": Targets(
            users=rows.users.find(user_ids),
            row_ids=rows.row_ids,
            items=None if rows.items is None else rows.items.find(item_ids),
            times=rows.times,
            objectives=rows.objectives,
            file_rows=asked_requests.file_rows if requests else None,
        ),
        "given": _matrix(given, user_ids, item_ids) if given else None,
        "item_names": items.names(),
        "prose": {"items": items.prose(), "users": people.prose()} if config.embeddings else {},
        "written_item_ids": written,
    }


def _asks_for_new(
    config: Config, is_new: np.ndarray, allowed: np.ndarray, per_user: csr_array | None
) -> bool:
    """Return whether items with no interaction are meant to be answers."""
    own = config.candidates
    if config.holdout.kind == "new_items":
        if not (is_new & allowed).any():
            raise config.error(
                '"new_items" needs eligible items with no interaction, and there is none. List '
                "them in [candidates] or [[items]], or choose another kind.",
                *("holdout", "kind"),
            )
        return True
    if not own or not own.path or own.exclude or own.active_days or own.new_answers is False:
        return False
    if per_user is not None:
        return bool(own.new_answers or is_new[per_user.indices].all())
    return bool(np.count_nonzero(is_new & allowed) > _STRAY_SHARE * np.count_nonzero(allowed))


def _fact_tables(reader: Reader, section: str, known: pa.Array) -> list[Statements]:
    tables = []
    for position, source in enumerate(getattr(reader.config, section)):
        table = _FACT_READERS.get(source.format, read_facts)(reader, source, (section, position))
        if not len(table.ids):
            raise ContestError(
                f"{table.label}: holds no row. Mend it, or take it out of the config."
            )
        last = table.ids[len(table.ids) - 1]
        if _TOTALS.fullmatch(last) and positions(texts([last]), known)[0] < 0:
            raise ContestError(f"{table.label}: the last row, {last!r}, holds totals. Remove it.")
        require_overlap(table.label, section.removesuffix("s"), table.ids, known)
        tables.append(table)
    return tables


def _listing(
    reader: Reader, source: PairTable | None, section: str, users: pa.Array, items: pa.Array
) -> Listing | None:
    if source is None or not source.path:
        return None
    user, item = pair_names(source)
    table = reader.read(source, (section,), [user, item])
    table, label = table.spread(item)[0], ", ".join(source.path)
    filled = ~table[item].empty()
    is_flat = source.is_lists and not filled.any()
    reader.check_ids(table, user=None if is_flat else user, item=user if is_flat else item)
    if is_flat:  # one id a line: they are items, for everyone
        who, what = None, table[user]
    else:
        who = table.filled(user).select(filled) if user else None
        what = table[item].select(filled)
    if section == "holdout" and (who is None or not len(what)):
        raise ContestError(f"{label}: holds no answer. Give it users with their hidden items.")
    if not len(what) and not getattr(source, "exclude", False):
        raise ContestError(f"{label}: holds no item, so nothing could be recommended. Check it.")
    if who is not None:
        require_overlap(label, "user", who, users)
    if not any(facts.path for facts in reader.config.items):  # else all may be new items
        require_overlap(label, "item", what, items)
    return who, what


def _matrix(listing: Listing, user_ids: pa.Array, item_ids: pa.Array) -> csr_array:
    assert listing[0] is not None
    user, item = listing[0].find(user_ids), listing[1].find(item_ids)
    known = (user >= 0) & (item >= 0)
    ones = np.ones(np.count_nonzero(known), np.float32)
    matrix = csr_array((ones, (user[known], item[known])), shape=(len(user_ids), len(item_ids)))
    matrix.data[:] = 1
    return matrix


def _written_ids(reader: Reader, item_ids: pa.Array) -> pa.Array | None:
    if (mapping := read_item_map(reader)) is None:
        return None
    own, written = mapping
    require_overlap("item_map", "item", Column.of(own), item_ids)
    return take(concat([texts([""]), written]), positions(item_ids, own) + 1)


def _writable(
    reader: Reader, item_ids: pa.Array, written: pa.Array | None, row_ids: pa.Array
) -> np.ndarray:
    config, layout = reader.config, layout_of(reader.config)
    if config.is_rating or config.gives_rows:
        return np.ones(len(item_ids), bool)
    if (bad := layout.cannot_hold_users(row_ids)).any():
        target = row_ids[bad.argmax()].as_py()
        remedy = 'Use format = "kaggle" or "long", which put quotes around such ids.'
        if {"\r", "\n"} & set(target):
            remedy = "No format holds a line break, so take it out of the id in the data."
        message = f"the {layout.format} format cannot hold the target {shown(target)}. {remedy}"
        raise config.error(message, "submission", "format")
    spelt = item_ids if written is None else written
    faults = {
        "the submission's format cannot hold": layout.cannot_hold_items(spelt),
        "`item_map` has no row for": is_empty(spelt),
    }
    for cause, bad in faults.items():
        example = shown(item_ids[bad.argmax()])
        if bad.all():
            message = f'{cause} any item, such as {example}. Choose another, such as "long".'
            raise config.error(message, "submission", "format")
        if bad.any():
            reader.progress.note(
                f"{counted(np.count_nonzero(bad), 'item')} will never be written: {cause} "
                f"ids such as {example}."
            )
    return ~np.logical_or.reduce(list(faults.values()))
