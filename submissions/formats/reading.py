"""Read a submission or a key, in any format, as each user's list of items."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from submissions.errors import FileError
from submissions.formats.lists import skipped_note, split_items
from submissions.formats.roles import are_places
from submissions.formats.shape import Shape, as_lists
from submissions.tables.arrow import as_numpy, concat, folded, matches, positions, texts
from submissions.tables.numbers import parse_numbers
from submissions.tables.table import (
    LIST_SEPARATOR,
    Column,
    Table,
    first_rows,
    pair_codes,
    places_in_runs,
)
from submissions.tables.text import shown


@dataclass(frozen=True, kw_only=True)
class Lists:
    """Entries sorted by user, each user's best first. An empty item is a slot left empty."""

    users: pa.Array  # each once, in the file's order; a user may have no entry
    user_lines: np.ndarray  # where each first appears
    user: np.ndarray  # per entry: a position in `users`
    items: Column
    lines: np.ndarray
    ranks: np.ndarray | None = None  # per entry, as the file states them
    grades: np.ndarray | None = None  # per entry of a key, unless all answers count alike
    again: tuple[np.ndarray, np.ndarray]  # the users and lines of rows that repeat a user's row
    notes: list[str] = field(default_factory=list)

    @property
    def places(self) -> np.ndarray:
        """Each entry's place in its list, from 0."""
        return places_in_runs(self.user)

    def best_grades(self, item: np.ndarray) -> np.ndarray:
        """Return each entry's grade: the highest, if its user has that `item` more than once."""
        if self.grades is None:
            return np.ones(len(item))
        pair = np.unique(pair_codes(self.user, item), return_inverse=True)[1]
        best = np.zeros(len(item))
        np.maximum.at(best, pair, self.grades)
        return best[pair]


@dataclass(frozen=True, kw_only=True)
class Key:
    """The right answers. `usage` names each user's part, such as Public or Private."""

    lists: Lists
    usage: Column | None = None
    objectives: Column | None = None  # names the objective of each user, which is then a row
    weights: dict[str, float] = field(default_factory=dict)  # by objective
    notes: list[str] = field(default_factory=list)

    @classmethod
    def stack(cls, keys: Sequence[Key]) -> Key:
        """Join keys that share no user."""
        parts = [each.lists for each in keys]
        offsets = np.cumsum([0, *(len(each.users) for each in parts)])
        grades = [np.ones(len(p.user)) if p.grades is None else p.grades for p in parts]
        lists = Lists(
            users=concat(each.users for each in parts),
            user_lines=np.concatenate([each.user_lines for each in parts]),
            user=np.concatenate([p.user + at for p, at in zip(parts, offsets, strict=False)]),
            items=Column.stack([each.items for each in parts]),
            lines=np.concatenate([each.lines for each in parts]),
            grades=np.concatenate(grades) if any(p.grades is not None for p in parts) else None,
            again=parts[0].again,
        )
        usages = [each.usage for each in keys if each.usage is not None]
        return cls(lists=lists, usage=Column.stack(usages) if usages else None)


def read_submission(shape: Shape) -> Lists:
    """Return the lists. A user's further rows go on with its list.

    Long tables are ordered by rank, else by falling score, else by line.
    """
    if shape.format == "table" and (wide := _wide_columns(shape)):
        return _from_wide(shape, wide)
    table = _read(shape, "rank", "score")
    ranks, order = None, None
    if rank := shape.columns.get("rank"):
        ranks = parse_numbers(table, rank, required=True)
        order = [ranks]
    elif score := shape.columns.get("score"):
        order = [-parse_numbers(table, score, required=True)]
        _refuse_ranks_as_scores(shape, table, -order[0])
        if shape.format == "trec":  # trec_eval breaks ties by falling document id
            column = table["item"]
            alphabetical = as_numpy(pc.rank(column.values, tiebreaker="dense")).astype(np.int64)
            order.insert(0, -alphabetical[column.codes])
    return _gather(shape, table, order=order, ranks=ranks)


def _refuse_ranks_as_scores(shape: Shape, table: Table, scores: np.ndarray) -> None:
    """Scores that count 1, 2, 3 down every list are likely ranks, which would be read backwards."""
    if shape.format == "trec" or not len(scores) or scores[0] not in (0, 1):
        return
    user = table[shape.columns["user"]].codes
    order = np.argsort(user, kind="stable")
    places = places_in_runs(user[order])
    if places.any() and np.array_equal(scores[order], places + scores[0]):
        raise FileError(
            f"{shape.path}, line {table.lines[0]}: the column {shown(shape.columns['score'])} "
            "counts up in every list, as ranks do, but the highest score is the best. Name it "
            "`rank` if it holds ranks, or else put each user's best row first."
        )


def read_key(shape: Shape, *, liked: float | None = None, events: tuple[str, ...] = ()) -> Key:
    """Return the rows whose relevance is above 0, of these `events`, rated `liked` or more.

    A key's `score` column is its relevance, as in BEIR. The relevance is each answer's grade.
    """
    if shape.format != "trec" and "score" in shape.columns:
        shape = replace(shape, columns={"relevance": shape.columns["score"]} | shape.columns)
    if shape.format == "table" and (wide := _wide_columns(shape)):
        return Key(lists=_from_wide(shape, wide))
    roles = ["usage", "relevance", *["rating"] * (liked is not None), *["event"] * bool(events)]
    table = _read(shape, *roles)
    column = {role: shape.columns[role] for role in roles if role in shape.columns}
    tests, grades = {}, None
    if name := column.get("relevance"):
        grades = parse_numbers(table, name, required=True)
        tests[f"{name} is not above 0"] = grades > 0
    if liked is not None and (name := column.get("rating")):
        tests[f"{name} is below {liked:g}"] = parse_numbers(table, name, required=True) >= liked
    if name := column.get("event"):
        wanted = positions(folded(table[name].values), texts(events)) >= 0
        tests[f"{name} is not {' or '.join(events)}"] = wanted[table[name].codes]
    notes = [
        f"{shape.path.name}: rows whose {cause} are not answers ({np.count_nonzero(~kept):,})."
        for cause, kept in tests.items()
        if not kept.all()
    ]
    answers = np.logical_and.reduce([np.ones(len(table), bool), *tests.values()])
    if grades is not None and (grades[answers] == 1).all():
        grades = None
    lists = _gather(shape, table, kept=answers, grades=grades)
    usage = None
    if name := column.get("usage"):
        user = table[shape.columns["user"]].find(lists.users)
        first = np.flatnonzero(first_rows(user))
        labels = folded(table[name].values)
        part = positions(labels, labels)[table[name].codes]
        table.refuse(name, part != part[first][user], "differs from the user's first row. Mend it.")
        usage = table[name].select(first)
    return Key(lists=lists, usage=usage, notes=lists.notes + notes)


def _item_column(shape: Shape) -> str:
    found = [shape.columns[role] for role in ("item", "list", "other") if role in shape.columns]
    if not found or "user" not in shape.columns:
        raise shape.unclear("the users and which the items", "`user` and `item`")
    return found[0]


def _read(shape: Shape, *roles: str) -> Table:
    if shape.doubt:
        raise FileError(shape.doubt)
    item = _item_column(shape)
    others = [shape.columns[role] for role in roles if role in shape.columns]
    return shape.read([shape.columns["user"], item, *others])


def _gather(
    shape: Shape,
    table: Table,
    *,
    order: list[np.ndarray] | None = None,
    ranks: np.ndarray | None = None,
    kept: np.ndarray | None = None,
    grades: np.ndarray | None = None,
) -> Lists:
    who, items = table.filled(shape.columns["user"]), table[_item_column(shape)]
    users = who.values.unique()
    user, lines = who.find(users), table.lines
    rows = np.arange(len(table))
    whole_lists = shape.format == "lists"
    if not whole_lists and order is None and (mark := _list_separator(shape, items, user)):
        cells = items.cells()
        if shape.layout and (brackets := "".join(shape.layout.brackets)):
            for bracket in set(brackets):
                cells, mark = pc.replace_substring(cells, bracket, ""), mark.replace(bracket, "")
        rows, cells = split_items(cells, mark.strip() or mark)
        items, whole_lists = Column.of(pc.utf8_trim_whitespace(cells)), True
    entry = np.flatnonzero(_takes_a_slot(items.empty(), lines[rows]))
    if kept is not None:
        entry = entry[kept[rows[entry]]]
    entry = entry[np.lexsort([*(key[entry] for key in order or ()), user[rows[entry]]])]
    starts = np.flatnonzero(np.diff(lines, prepend=0))
    first = first_rows(user[starts])
    again = starts[~first & whole_lists]
    return Lists(
        users=users,
        user_lines=lines[starts[first]],
        user=user[rows[entry]],
        items=items.select(entry),
        notes=[skipped_note(shape.path, shape.skip)] if shape.skip and not shape.comments else [],
        lines=lines[rows[entry]],
        ranks=None if ranks is None else ranks[entry],
        grades=None if grades is None else grades[rows[entry]],
        again=(user[again], lines[again]),
    )


def _takes_a_slot(empty: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """An empty field takes a slot only if an item follows it on its line."""
    slot = ~empty
    filled, gaps = np.flatnonzero(slot), np.flatnonzero(empty)
    slot[gaps] = np.append(lines[filled], 0)[np.searchsorted(filled, gaps)] == lines[gaps]
    return slot


def _list_separator(shape: Shape, items: Column, user: np.ndarray) -> str | None:
    """Return what separates the items in a cell, or None if a cell is one id, spaces and all."""
    if shape.layout:
        return shape.layout.item_separator if shape.layout.format == "kaggle" else None
    if items.holds_lists():
        return LIST_SEPARATOR
    if "item" in shape.columns or "list" not in shape.columns:
        if not first_rows(user).all():
            return None
        if "item" in shape.columns and matches(items.values, r"[\s,|]").sum() <= len(items) / 5:
            return None
    if (bracketed := matches(items.values, r"^\[.*\]$")).any():
        raise FileError(
            f"{shape.path}: {shown(items.values[bracketed.argmax()])} is a list in brackets. "
            "Write the ids alone, with spaces between them."
        )
    shares = {mark: matches(items.values, f"[{mark}]").sum() for mark in ",|; "}
    return max(shares, key=shares.__getitem__) if any(shares.values()) else " "


def _wide_columns(shape: Shape) -> list[str]:
    """Return columns such as item1, item2 and so on, which hold one list between them."""
    others = [name for name in shape.names if name and name != shape.columns.get("user")]
    own = shape.layout is not None and shape.layout.format == "wide"
    return others if own or are_places(others) else []


def _from_wide(shape: Shape, names: list[str]) -> Lists:
    user = shape.columns.get("user", shape.names[0])
    table = shape.read([user, *names])
    row, place = np.divmod(np.arange(len(table) * len(names)), len(names))
    items = Column.stack([table[name] for name in names]).select(place * len(table) + row)
    columns = {"user": table.filled(user).select(row), "item": items}
    return _gather(as_lists(shape.path), Table(columns, table.lines[row]))
