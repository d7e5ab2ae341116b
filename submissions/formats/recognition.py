"""Judge from a file's first lines whether it has a header, and whether it can be lists."""

import re
from pathlib import Path

from submissions.formats.roles import Hints, find_role
from submissions.tables.header import Header, possible_headers, split_line
from submissions.tables.text import shown

ROLES = ("user", "row", "item", "list", "rank", "score", "rating", "relevance", "usage")
TITLE_LINES = 30
_NAMES_LOOKED_AT = 100  # a line of lists may hold a million fields


def doubt_about_lists(path: Path, lines: list[str], skip: int = 0) -> str | None:
    """Lines of equal width may be lists, or rows whose third field is a rank, rating or time."""
    lines = [line.strip() for line in lines if line.strip()]
    if not lines or re.match(r"[^\s,:]+\s*:(?!:)", lines[0]):
        return None
    rows = [re.split(r"::|\s*[,;]\s*|\s+", line) for line in lines]
    if len(set(map(len, rows))) > 1 or not 3 <= len(rows[0]) <= 5:
        return None
    users, items, *others = zip(*rows, strict=True)

    def is_measure(cells: tuple[str, ...]) -> bool:
        if not all(re.fullmatch(r"-?\d+(\.\d+)?|\d{4}-\d\d-\d\d.*", cell) for cell in cells):
            return False
        if not all(map(str.isdecimal, cells)) or not all(map(str.isdecimal, items)):
            return True
        few = len(cells) >= 10 and max(map(len, cells)) == 1 < max(map(len, items))
        return few or min(map(len, cells)) >= 9 > max(map(len, items))

    if len(set(users)) < len(users) or any(map(is_measure, others)) or "::" in lines[0]:
        return (
            f"{path}, line {skip + 1}: {shown(lines[0])} may be a user and its items, or a row "
            "whose later fields are not items. Add a header such as `user,item,rating`, or give "
            "--lists."
        )
    return None


def recognise_header(
    lines: list[str], hints: Hints | None = None, *, by_names_only: bool = False
) -> Header | None:
    """Return the line with two familiar column names, or else one unlike the ids below it."""
    readings = [header for header in possible_headers(lines[:TITLE_LINES]) if len(header.names) > 1]

    def roles(header: Header) -> int:
        below = next(filter(str.strip, lines[header.line :]), None)
        if header.separator == " " and below and len(below.split()) != len(header.names):
            return 0
        names = header.names[:_NAMES_LOOKED_AT]
        return len({find_role(names, role, hints) for role in ROLES} - {None})

    named = next((header for header in readings if roles(header) > 1), None)
    if named or by_names_only:
        return named
    for header in readings:
        line = lines[header.line - 1]
        if re.search(r"\d", header.names[0]):
            break
        below = [other for other in lines[header.line :] if other.strip(" \t,;")]
        firsts = [split_line(other, header.separator) for other in below]
        if header.separator == " " or ":" in line or not all(header.names[:2]):
            continue
        if firsts and len(firsts[0]) != len(header.names):
            continue
        # Unfamiliar names are still a header if every id below them has a digit.
        if roles(header) or (firsts and all(re.search(r"\d", row[0]) for row in firsts)):
            return header
    return None
