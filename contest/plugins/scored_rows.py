"""Read a table of users, items and the scores that a model elsewhere gave them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from contest.errors import ContestError
from contest.loading import Contest
from submissions.formats.shape import Shape
from submissions.formats.sniff import find_shape
from submissions.tables.numbers import parse_numbers
from submissions.tables.table import Table
from submissions.tables.text import shown


@dataclass(frozen=True)
class ScoredRows:
    """One entry per row of a file. An id that the contest lacks is -1."""

    table: Table  # its ids are in the columns "user" and "item"
    users: np.ndarray
    items: np.ndarray
    scores: np.ndarray  # float64, finite

    def pair(self, row: int | np.integer) -> str:
        """Name a row's place and ids, to start a message."""
        user, item = (shown(self.table[role][row]) for role in ("user", "item"))
        return f"{self.table.place(row)}: user {user} with item {item}"


def shape_of(contest: Contest, path: Path) -> Shape:
    """Return a file's shape. Its columns may be named as the contest's own are."""
    if not path.is_file():
        raise ContestError(f"{path}: there is no such file. Correct the path.")
    tables = contest.config.interactions
    hints = {
        role: [role, *filter(None, (getattr(table, role) for table in tables))]
        for role in ("user", "item")
    }
    return find_shape(path, hints)


def score_column(shape: Shape) -> str | None:
    """Return the column of scores, of a table that also has users and items."""
    if not {"user", "item"} <= set(shape.columns):
        return None
    # A column named `prediction` has the role "list".
    return next(filter(None, map(shape.columns.get, ("score", "list", "rating"))), None)


def read_scored_rows(contest: Contest, shape: Shape, more: Sequence[str] = ()) -> ScoredRows:
    """Read the users, items and scores, and the columns named in `more`."""
    if not (score := score_column(shape)):
        wanted = ", ".join(f"`{name}`" for name in (*more, "user", "item"))
        raise ContestError(
            f"{shape.path}: needs a header with the columns {wanted} and `score`"
            f"{', but has ' + ', '.join(map(shown, shape.names[:12])) if shape.names else ''}."
        )
    ids = [shape.columns["user"], shape.columns["item"]]
    table = shape.read([*ids, *more, score])
    users, items = map(table.filled, ids)
    scores = parse_numbers(table, score, required=True)
    return ScoredRows(table, users.find(contest.user_ids), items.find(contest.item_ids), scores)
