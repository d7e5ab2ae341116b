"""Parse lines that hold a user and then any number of items."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from submissions.errors import FileError
from submissions.tables.arrow import (
    as_arrow,
    as_numpy,
    flatten,
    holds,
    is_empty,
    matches,
    take,
    text,
)
from submissions.tables.table import Batch
from submissions.tables.text import read_blocks, shown

_USER_THEN_ITEMS = r"^(?P<user>[^\s:,]*)\s*[:,]?\s*(?P<items>.*)"
MAX_USER_ID = 256  # it is copied for each item of its line
_WHITE_SPACE = " \t\f"


def split_items(cells: pa.Array, separator: str | None = None) -> tuple[np.ndarray, pa.Array]:
    """Return each item's row and text. By default commas and white space separate items.

    An empty cell, or an empty field between commas, gives an empty item.
    """
    if separator and separator.strip(_WHITE_SPACE):
        return flatten(pc.split_pattern(cells, separator))
    if separator or not holds(cells, ","):
        return flatten(pc.ascii_split_whitespace(cells))
    if holds(cells, _WHITE_SPACE):
        cells = pc.replace_substring_regex(cells, r"\s*,\s*|\s+", ",")
    return flatten(pc.split_pattern(cells, ","))


def read_lists(
    path: Path,
    encoding: str = "utf-8",
    separator: str | None = None,
    *,
    item_separator: str | None = None,
    skip: int = 0,
    user_column: bool = True,
    comments: bool = False,
) -> Iterator[Batch]:
    """Yield (user, item) for every field, in the file's order; a lone user has an empty item.

    The first colon, comma or white space ends the user. Later colons belong to the ids, as in
    `spotify:track:1`, unless the file has no other separator. Given a `separator`, only that
    separates items. With no user column, a line's number, counted after `skip`, is its user.
    """
    only_separator, semicolons = None, False
    for position, block in enumerate(read_blocks(path, encoding, skip)):
        numbers, lines = block.filled_lines(comments)
        if position == 0 and user_column and not (separator or item_separator):
            semicolons = _has_semicolons(lines)
            if not semicolons and holds(lines, ":") and not holds(lines, "," + _WHITE_SPACE):
                only_separator = ":"
        if holds(lines, '"'):  # a spreadsheet quotes whole fields or lines
            quoted = as_arrow(matches(lines, r'(^|[\s,;:])"'))
            bare = pc.utf8_trim_whitespace(pc.replace_substring(lines, '"', ""))
            lines = pc.if_else(quoted, bare, lines)
        if semicolons:
            lines = pc.replace_substring(lines, ";", ",")
        if user_column:
            users, rest = _cut_user(lines, separator or only_separator)
        else:
            users, rest = as_arrow(numbers - skip).cast(lines.type), lines
        if (nameless := is_empty(users)).any():
            if (bad := nameless & matches(rest, r"[^\s,;:]")).any():
                raise FileError(
                    f"{path}, line {numbers[bad.argmax()]}: {shown(lines[bad.argmax()])} has no "
                    "user. Start the line with one, as in `user:item,item`."
                )
            numbers, users, rest = numbers[~nameless], take(users, ~nameless), take(rest, ~nameless)
        if (overlong := as_numpy(pc.utf8_length(users)) > MAX_USER_ID).any():
            raise FileError(
                f"{path}, line {numbers[overlong.argmax()]}: the user's id is longer than the "
                f"limit of {MAX_USER_ID} characters. Check the file's format and separator."
            )
        rows, items = split_items(rest, item_separator or separator or only_separator)
        yield Batch(f"{path}, line", numbers[rows], [take(users, rows), items])


def skipped_note(path: Path, skip: int) -> str:
    """Say that lines above the lists are not read."""
    return f"{path.name}: the lists start on line {skip + 1}; above is a header or a title."


def _has_semicolons(lines: pa.Array) -> bool:
    """Return whether semicolons stand where commas would, as in many spreadsheets' files."""
    if not holds(lines, ";"):
        return False
    return not holds(lines, ",:" + _WHITE_SPACE) or matches(lines, ";").mean() > 0.5


def _cut_user(lines: pa.Array, separator: str | None) -> tuple[pa.Array, pa.Array]:
    if separator is None:
        users, rest = pc.extract_regex(lines, _USER_THEN_ITEMS).flatten()
        return users, rest
    if separator == ",":  # `user:item,item`, where ids may hold spaces
        users, rest = pc.extract_regex(lines, r"^(?P<user>[^:,]*)[:,]?(?P<items>.*)").flatten()
        return users, rest
    ended = pc.binary_join_element_wise(lines, text(""), text(separator))
    parts = pc.split_pattern(ended, separator, max_splits=1).flatten()
    users, rest = (take(parts, np.arange(start, len(parts), 2)) for start in (0, 1))
    return users, pc.utf8_rtrim(rest, separator)
