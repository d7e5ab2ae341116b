"""Cut two submissions into users' rows, and mix them without respelling any."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from contest.errors import ContestError
from submissions.formats.shape import Shape
from submissions.formats.sniff import find_shape
from submissions.tables.text import counted, open_text, shown


@dataclass(frozen=True)
class Answers:
    """A submission cut into rows, each as the file spells it."""

    shape: Shape
    heading: str
    users: list[str]
    rows: list[str]

    @classmethod
    def read(cls, path: Path) -> Answers:
        """Read a text submission in any format that starts its rows with a user."""
        shape = find_shape(path)
        if shape.format in ("parquet", "jsonl"):
            raise ContestError(f"{path}: a trial mixes text submissions. Save this one as CSV.")
        column = shape.columns.get("user")
        # In `id,rating` each row would be drawn by itself, and one user would get both models.
        if column is None or ("rating" in shape.columns and len(shape.names) < 3):
            raise shape.unclear("the users", "`user`, `item` and, for ratings, `rating`")
        table = shape.read([column])
        numbers, first = np.unique(table.lines, return_index=True)
        if not len(numbers):
            raise ContestError(f"{path}: has no rows. Check that this is the right file.")
        with open_text(path, newline="") as (file, _):
            lines = list(file)
        if not lines[-1].endswith(("\n", "\r")):
            lines[-1] += "\r\n" if lines[0].endswith("\r\n") else "\n"
        mark = "\ufeff" * lines[0].startswith("\ufeff")
        lines[0] = lines[0].removeprefix(mark)
        edges = [0, *(numbers - 1).tolist(), len(lines)]
        heading, *rows = ("".join(lines[start:end]) for start, end in pairwise(edges))
        users = table.filled(column).select(first).cells().to_pylist()
        return cls(shape, mark + heading, users, rows)

    @property
    def layout(self) -> tuple[object, ...]:
        """What two files must agree on for their rows to stand in one."""
        header = self.shape.header
        return self.shape.format, self.shape.names, header and header.separator


def require_alike(old: Answers, new: Answers) -> None:
    """Refuse files that differ in their layout or their users."""
    if old.layout != new.layout:
        raise ContestError(
            f"{new.shape.path}, line 1: is not laid out like {old.shape.path}. Give both files "
            "the same format, columns and separator."
        )
    for has, lacks in ((old, new), (new, old)):
        if missing := set(has.users) - set(lacks.users):
            raise ContestError(
                f"{lacks.shape.path}: has no row for {counted(len(missing), 'user')} of "
                f"{has.shape.path}, such as {shown(min(missing))}. Answer for the same users "
                "in both."
            )


def mixed_text(old: Answers, new: Answers, is_new: dict[str, bool]) -> str:
    """Put a user's new rows where their old ones stood; any further ones follow the last."""
    placed, places = list(old.rows), defaultdict(list)
    for place, user in reversed(list(enumerate(old.users))):
        if is_new[user]:
            placed[place] = ""
            places[user].append(place)
    for user, row in zip(new.users, new.rows, strict=True):
        if free := places.get(user):
            placed[free.pop() if len(free) > 1 else free[0]] += row
    return old.heading + "".join(placed)
