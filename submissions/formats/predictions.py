"""Read tables of ratings, predicted or true, and match their rows."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from submissions.formats.layout import Layout, fill_template
from submissions.formats.roles import Hints
from submissions.formats.sniff import as_rating_table, find_shape
from submissions.tables.arrow import glue, positions
from submissions.tables.numbers import parse_numbers
from submissions.tables.table import Column, places_in_runs

_BETWEEN = " / "


@dataclass(frozen=True, kw_only=True)
class Ratings:
    """One rating a row. Rows have a user and an item, or one id, which is then in `users`."""

    path: Path
    users: pa.Array
    items: pa.Array | None
    values: np.ndarray
    lines: np.ndarray
    usage: Column | None = None

    def ids(self, row_id: str | None = None) -> pa.Array:
        """Return what names each row: its own id, or its pair, through `row_id` if given."""
        if self.items is None:
            return self.users
        if row_id:
            return fill_template(row_id, {"user": self.users, "item": self.items})
        return pair_ids(self.users, self.items)


def pair_ids(users: pa.Array, items: pa.Array) -> pa.Array:
    """Return one readable id for each pair."""
    return glue([users, items], _BETWEEN)


def read_ratings(path: Path, hints: Hints | None = None, layout: Layout | None = None) -> Ratings:
    """Read a table with a header, or one whose first columns are user, item and rating."""
    shape = find_shape(path, hints, layout)
    if shape.format not in ("table", "parquet", "jsonl"):
        shape = as_rating_table(shape)
    columns = shape.columns
    spare = [name for name in shape.names if name and name not in columns.values()]
    stand_ins = [columns[role] for role in ("score", "list", "relevance") if role in columns]
    unnamed = [columns["other"]] if "other" in columns else spare
    if len(shape.names) > 3 and len(unnamed) > 1:
        unnamed = []
    rating = columns.get("rating") or next(iter(stand_ins), None) or next(reversed(unnamed), None)
    item = columns.get("item") or next((name for name in unnamed if name != rating), None)
    if rating is None or "user" not in columns:
        raise shape.unclear("the ratings", "`user`, `item` and `rating`")
    usage = columns.get("usage")
    table = shape.read(list(filter(None, [columns["user"], item, rating, usage])))
    return Ratings(
        path=path,
        users=table.filled(columns["user"]).cells(),
        items=table.filled(item).cells() if item else None,
        values=parse_numbers(table, rating, required=True),
        lines=table.lines,
        usage=table[usage] if usage else None,
    )


def match_rows(wanted: pa.Array, offered: pa.Array) -> np.ndarray:
    """Return each wanted id's row in `offered`, or -1.

    An id's n-th row meets its n-th row there, or its last if there are fewer.
    """
    if not len(offered):
        return np.full(len(wanted), -1)
    group, first = positions(offered, offered), positions(wanted, offered)
    order, sizes = np.argsort(group, kind="stable"), np.bincount(group, minlength=len(offered))
    turn = np.empty(len(wanted), np.int64)
    turn[np.argsort(first, kind="stable")] = places_in_runs(np.sort(first) + 1)
    place = (np.cumsum(sizes) - sizes)[first] + np.minimum(turn, sizes[first] - 1)
    return np.where(first >= 0, order[place], -1)
