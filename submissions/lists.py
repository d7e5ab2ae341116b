"""Parse lines that hold a user and then any number of items."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from submissions.arrow import as_arrow, as_numpy, flatten, holds, is_empty, matches, take, text
from submissions.errors import FileError
from submissions.roles import find_role
from submissions.table import Batch
from submissions.text import first_lines, read_blocks, shown

_USER_THEN_ITEMS = r"^(?P<user>[^\s:,]*)\s*[:,]?\s*(?P<items>.*)"
_MAX_USER_ID = 256  # it is copied for each item of its line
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
) -> Iterator[Batch]:
    """Yield (user, item) for every field, in the file's order; a lone user has an empty item.

    The first colon, comma or white space ends the user. Later colons belong to the ids, as in
    `spotify:track:1`, unless the file has no other separator. Given a `separator`, only that
    separates items. With no user column, a line's number, counted after `skip`, is its user.
    """
    only_separator: str | None = None
    for position, block in enumerate(read_blocks(path, encoding, skip)):
        numbers, lines = block.filled_lines()
        if position == 0 and user_column and not (separator or item_separator):
            only_separator = _only_separator(lines)
        if holds(lines, '"'):  # a spreadsheet quotes whole fields or lines
            quoted = as_arrow(matches(lines, '^"'))
            bare = pc.utf8_trim_whitespace(pc.replace_substring(lines, '"', ""))
            lines = pc.if_else(quoted, bare, lines)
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
        if (overlong := as_numpy(pc.utf8_length(users)) > _MAX_USER_ID).any():
            raise FileError(
                f"{path}, line {numbers[overlong.argmax()]}: the user's id is longer than the "
                f"limit of {_MAX_USER_ID} characters. Check the file's format and separator."
            )
        rows, items = split_items(rest, item_separator or separator or only_separator)
        yield Batch(f"{path}, line", numbers[rows], [take(users, rows), items])


def header_lines(path: Path, encoding: str = "utf-8") -> int:
    """Return 1 if lists start with a line such as `user_id,item_id`, else 0."""
    top = first_lines(path, encoding, 2)
    if len(top) < 2 or not re.search(r"\d", top[1]):
        return 0
    names = re.findall(r'[^\s:,;"]+', top[0])
    roles = ("user", "row", "item", "list")
    return int(bool(names) and all(any(find_role([n], role) for role in roles) for n in names))


def _only_separator(lines: pa.Array) -> str | None:
    if holds(lines, "," + _WHITE_SPACE):
        return None
    if holds(lines, ":"):
        return ":"
    return ";" if holds(lines, ";") else None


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
