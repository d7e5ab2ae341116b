"""Parse lines that hold a user and then any number of items."""

import re
from collections.abc import Iterator
from itertools import chain, compress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from submissions.errors import FileError
from submissions.formats.recognition import ROLES, TITLE_LINES
from submissions.formats.roles import find_role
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
_MAX_USER_ID = 256  # it is copied for each item of its line
_FIELDS_LOOKED_AT = 20
_FEWEST_LINES = 5  # to tell what is usual in a file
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
    only_separator, semicolons = None, False
    for position, block in enumerate(read_blocks(path, encoding, skip)):
        numbers, lines = block.filled_lines()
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
        if (overlong := as_numpy(pc.utf8_length(users)) > _MAX_USER_ID).any():
            raise FileError(
                f"{path}, line {numbers[overlong.argmax()]}: the user's id is longer than the "
                f"limit of {_MAX_USER_ID} characters. Check the file's format and separator."
            )
        rows, items = split_items(rest, item_separator or separator or only_separator)
        yield Batch(f"{path}, line", numbers[rows], [take(users, rows), items])


def header_lines(path: Path, lines: list[str]) -> int:
    """Return how many of a file's first lines are a title, or a header such as `user,items`."""
    rows = [re.findall(r'[^\s:,;"]+', line)[:_FIELDS_LOOKED_AT] for line in lines]
    for number, fields in enumerate(rows[:TITLE_LINES], 1):
        if re.search(r"\d", next(filter(str.strip, lines[number:]), "")):
            spaced = re.findall(r'[^\t:,;"]+', lines[number - 1])[:_FIELDS_LOOKED_AT]  # `User ID`
            if any(_is_header(names, f"{path}, line {number}") for names in (spaced, fields)):
                return number
        if re.fullmatch(r"\d.*|\w+", lines[number - 1].strip()):  # this is data, not a title
            break
    # Where all else is numbers, lines of words at the top cannot be users.
    start = next((at for at, fields in enumerate(rows) if _holds_numbers(fields)), 0)
    body = list(filter(None, rows[start:]))
    numeric = len(body) >= _FEWEST_LINES and all(map(str.isdecimal, chain(*body)))
    return start if numeric and start <= TITLE_LINES else _title_above_colons(lines, rows)


def _title_above_colons(lines: list[str], rows: list[list[str]]) -> int:
    """Count the top lines that lack the colon of all others, and hold words that are not ids."""
    start = next((at for at, line in enumerate(lines) if ":" in line), 0)
    title, body = list(filter(None, rows[:start])), list(compress(lines[start:], rows[start:]))
    ids = set(chain(*rows[start:]))
    is_title = title and all(len(words) > 1 and ids.isdisjoint(words) for words in title)
    is_regular = len(body) >= _FEWEST_LINES and all(re.match(r"[^\s,:]+\s*:", row) for row in body)
    return start if is_title and is_regular and start <= TITLE_LINES else 0


def skipped_note(path: Path, skip: int) -> str:
    """Say that lines above the lists are not read."""
    return f"{path.name}: the lists start on line {skip + 1}; above is a header or a title."


def _holds_numbers(fields: list[str]) -> bool:
    return bool(fields) and all(map(str.isdecimal, fields[1:] or fields))


def _is_header(names: list[str], place: str) -> bool:
    roles = [
        next((role for role in (*ROLES, "time") if find_role([stem], role)), None)
        for stem in (*names[:1], *(name.rstrip("0123456789") for name in names[1:]))
    ]
    if roles[:1] in (["user"], ["row"]) and set(roles[1:]) <= {"item", "list"}:
        return True
    is_label = roles == ["user", None] and not re.search(r"\d", names[1]) and len(names[0]) > 3
    if is_label or roles == ["item"]:
        return True
    if {"user", "item"} <= set(roles) and len(names) - roles.count(None) >= len(names) * 0.6:
        raise FileError(
            f"{place}: {shown(', '.join(names))} is a table's header, but lists hold only a user "
            'and then items. Remove format = "lists", and name the `user` and `item` columns.'
        )
    return False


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
