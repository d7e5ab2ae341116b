"""How a submission is laid out, and how lists become its text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from submissions.formats.lists import MAX_USER_ID
from submissions.tables.arrow import (
    TEXT,
    as_arrow,
    as_numpy,
    glue,
    is_empty,
    matches,
    take,
    text,
    to_bytes,
)

_CELLS_PER_BLOCK = 1_000_000
RATING_DECIMALS = 6


@dataclass(frozen=True, kw_only=True)
class Layout:
    """One of `lists`, `kaggle`, `wide`, `long`, `trec` or `ratings`, with its punctuation."""

    format: str
    first_line: str | None = None  # a header or any fixed line, as it is written
    separator: str = ","  # after the user, or between columns
    item_separator: str = " "  # between the items of a list
    brackets: tuple[str, str] = ("", "")  # around a `kaggle` list, as in `[1, 2]` or `['a', 'b']`
    user_column: bool = True
    roles: tuple[str, ...] = ("user", "item", "rank")  # the columns of `long` and `ratings`
    quoted: tuple[bool, ...] = ()  # the columns that are quoted even when they need not be
    first_rank: int = 1
    newline: str = "\n"

    def cannot_hold_items(self, items: pa.Array) -> np.ndarray:
        """Return which ids would be read back as something else."""
        if self.format == "lists":
            colon = ":" if self.separator == ":" and self.user_column else ""
            separators = _holding(items, r"\s,;", colon + self.item_separator)
            return separators | matches(items, '^[":]|:"')
        if self.format == "kaggle":
            marks = self.item_separator.replace(" ", "").strip() + "".join(self.brackets)
            return _holding(items, r"\r\n" if marks else r"\s", marks)
        return _holding(items, r"\s" if self.format == "trec" else r"\r\n")

    def cannot_hold_users(self, users: pa.Array) -> np.ndarray:
        """Likewise for the ids that start rows."""
        if self.format == "lists" and self.user_column:
            too_long = as_numpy(pc.utf8_length(users)) > MAX_USER_ID
            return _holding(users, r"\s,;:", self.separator) | matches(users, '^"') | too_long
        return _holding(users, r"\s" if self.format == "trec" else r"\r\n")

    def heading(self) -> bytes:
        """Return what comes before the first row."""
        return b"" if self.first_line is None else (self.first_line + self.newline).encode()

    def render(self, users: pa.Array, items: pa.Array, lists: np.ndarray) -> Iterator[bytes]:
        """Yield the rows. `lists` is [users, k] of positions in `items`, padded with -1."""
        step = max(1, _CELLS_PER_BLOCK // max(lists.shape[1], 1))
        items = items.cast(TEXT)
        for start in range(0, len(lists), step):
            yield self._rows(users[start : start + step], items, lists[start : start + step])

    def rating_rows(self, users: pa.Array, items: pa.Array | None, values: np.ndarray) -> bytes:
        """Return one rating a row, beside its user and maybe its item."""
        ratings = as_arrow(np.round(values.astype(float), RATING_DECIMALS))
        columns = {"user": users, "item": items, "rating": ratings}
        return self.table_rows([columns[role] for role in self.roles])

    def table_rows(self, columns: list[pa.Array]) -> bytes:
        """Return columns of text as CSV rows."""
        always = (*self.quoted, *[False] * len(columns))
        cells = [self._quote(column.cast(TEXT), always[at]) for at, column in enumerate(columns)]
        return self._lines(glue(cells, self.separator))

    def _rows(self, users: pa.Array, items: pa.Array, lists: np.ndarray) -> bytes:
        if self.format == "wide":
            padded = pa.concat_arrays([items, pa.repeat(text(""), 1)])
            cells = [take(padded, np.where(place < 0, len(items), place)) for place in lists.T]
            return self.table_rows([users, *cells])
        row, place = np.nonzero(lists >= 0)
        chosen = take(items, lists[row, place])
        if self.format in ("long", "trec"):
            columns = {
                "user": take(users, row),
                "item": chosen,
                "rank": as_arrow(place + self.first_rank),
                # trec_eval orders by score and ignores the rank, so scores must never tie.
                "score": as_arrow(lists.shape[1] - place),
            }
            if self.format == "long":
                return self.table_rows([columns[role] for role in self.roles])
            user, *rest = columns.values()
            return self._lines(glue([user, "Q0", *rest, "contest"], self.separator))
        ends = as_arrow(np.searchsorted(row, np.arange(len(lists) + 1)))
        joined = pc.binary_join(
            pa.LargeListArray.from_arrays(ends, chosen), text(self.item_separator)
        )
        if any(self.brackets):
            opening, closing = self.brackets
            filled, none = as_arrow(~is_empty(joined)), text(opening[0] + closing[-1])
            joined = pc.if_else(filled, glue([opening, joined, closing]), none)
        fields = [users, joined] if self.user_column else [joined]
        if self.format == "kaggle":
            return self.table_rows(fields)
        return self._lines(glue(fields, self.separator))

    def _quote(self, cells: pa.Array, always: bool) -> pa.Array:
        needed = _holding(cells, r'"\r\n', self.separator) | always
        if not needed.any():
            return cells
        quoted = glue(['"', pc.replace_substring(cells, '"', '""'), '"'])
        return pc.if_else(as_arrow(needed), quoted, cells)

    def _lines(self, lines: pa.Array) -> bytes:
        return to_bytes(glue([lines, self.newline]))[1].tobytes()


def fill_template(template: str, fields: dict[str, pa.Array]) -> pa.Array:
    """Return `template` for every row, with each `{name}` replaced by that field."""
    parts = re.split(r"\{(\w+)\}", template)
    return glue([fields[part] if place % 2 else part for place, part in enumerate(parts)])


def _holding(values: pa.Array, classes: str, characters: str = "") -> np.ndarray:
    escaped = "".join(f"\\x{{{ord(character):x}}}" for character in characters)
    return matches(values, f"[{classes}{escaped}]")
