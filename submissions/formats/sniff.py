"""Guess a file's layout from its first lines, for `init` and for files that no config describes."""

import re
from dataclasses import replace
from itertools import chain, compress
from pathlib import Path

from submissions.errors import FileError
from submissions.formats.layout import Layout
from submissions.formats.roles import Hints, find_role
from submissions.formats.shape import TREC_COLUMNS, Shape, as_lists, starts_as
from submissions.tables.arrow import matches
from submissions.tables.header import MAX_COLUMNS, Header, possible_headers, split_line
from submissions.tables.structured import column_names, format_of
from submissions.tables.text import first_lines, shown, suffix

ROLES = ("user", "row", "item", "list", "rank", "score", "rating", "relevance", "usage")
TITLE_LINES = 30
_NAMES_LOOKED_AT = 100  # a line of lists may hold a million fields
_FIELDS_LOOKED_AT = 20
_FEWEST_LINES = 5  # to tell what is usual in a file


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


def find_shape(
    path: Path, hints: Hints | None = None, layout: Layout | None = None, *, lists: bool = False
) -> Shape:
    """Return the file's shape. A `layout` is believed as far as the file agrees with it.

    `lists` says that a file with no header is lists, however like a table it looks.
    """
    if (kind := format_of(path)) != "table":
        return _table(path, kind, tuple(column_names(path, kind)), None, hints)
    lines = first_lines(path)
    filled = _filled(lines)
    if not filled:
        raise FileError(f"{path}: is empty. Check that this is the right file.")
    if (team := _team_line(lines)) and (layout is None or layout.format == "lists"):
        return replace(as_lists(path, layout), skip=team, comments=True)
    if layout and not layout.user_column and not re.match(r"[^\s,:]+:", filled[0]):
        return as_lists(path, layout)
    if layout and starts_as(path, layout):
        return _own_table(path, layout) if layout.format != "lists" else as_lists(path, layout)
    form = _trec_format(filled)
    if form == "trec" or (form == "qrels" and not lists):
        names = TREC_COLUMNS[form]
        return Shape(path, form, {name: name for name in names}, names)
    layout = layout if layout and layout.format == "lists" else None
    in_layout = layout and layout.separator in filled[0] and "," not in filled[0]
    if header := recognise_header(lines, hints, by_names_only=bool(lists or in_layout)):
        return _table(path, "table", header.names, header, hints)
    skip = 0 if layout else header_lines(path, lines)
    body = _filled(lines[skip:])
    if (
        not (lists or layout or (skip and body and ":" in body[0]))
        and suffix(path) in (".csv", ".tsv")
        and not re.search(r"[\d:]", filled[0])
    ):
        raise FileError(
            f"{path}, line 1: cannot tell whether {shown(filled[0])} is a header. Start the file "
            "with one such as `user,item`, or give --lists if each line is a user and its items."
        )
    sure = lists or (layout is not None and layout.separator != ":")
    doubt = None if sure else doubt_about_lists(path, body, skip)
    return replace(as_lists(path, layout), skip=skip, doubt=doubt)


def _filled(lines: list[str]) -> list[str]:
    return [line.strip() for line in lines if re.search(r"[^\s,;]", line)]


def _trec_format(lines: list[str]) -> str | None:
    """trec_eval passes over comments and the second field, which is usually 0 or Q0."""
    rows = [line.split() for line in lines if not line.startswith("#")]
    own = [row for row in rows if len(row) == len(rows[0]) in (4, 6)]
    if len(own) <= len(rows) / 2:
        return None
    topics, seconds, documents, numbers, *rest = map(set, zip(*own, strict=True))
    if seconds == {"Q0"} and rest:
        return "trec"
    repeat = len(topics) < len(own) and len(seconds) <= len(documents) / 2
    if rest:
        is_tagged = len(rest[1]) == 1 and not re.fullmatch(r"\d+", *rest[1])
        is_scored = all(re.fullmatch(r"[-+.\deE]+", cell) for cell in numbers | rest[0])
        return "trec" if is_scored and (repeat or (is_tagged and len(seconds) == 1)) else None
    is_graded = all(re.fullmatch(r"-?\d{1,2}", cell) for cell in numbers)
    is_usual = seconds <= {"0", "Q0"} and any(cell.lstrip("-").isdecimal() for cell in numbers)
    return "qrels" if is_usual or (repeat and is_graded) else None


def _own_table(path: Path, layout: Layout) -> Shape:
    names = tuple(split_line(layout.first_line or "", layout.separator))
    roles = {"kaggle": ("user", "list"), "wide": ("user",)}.get(layout.format, layout.roles)
    if layout.format != "wide" and not len(roles) == len(names) == len(set(names)):
        names = roles  # a fixed line that is no header
    columns = dict(zip(roles, names, strict=False))
    return Shape(path, "table", columns, names, Header(names, layout.separator, 1), layout)


def _table(
    path: Path, form: str, names: tuple[str, ...], header: Header | None, hints: Hints | None
) -> Shape:
    columns: dict[str, str] = {}
    for role in (*ROLES, "event", "time"):
        free = [name for name in names if name not in columns.values()]
        if name := find_role(free, role, hints):
            columns[role] = name
    # A row's own id outranks its user, unless the table is one pair a row with a serial number.
    row = columns.pop("row", None)
    if row and (row in (hints or {}).get("row", ()) or "user" not in columns):
        columns["user"] = row
    free = [name for name in names if name and name != row and name not in columns.values()]
    if "user" not in columns and free and free[0] == next(filter(None, names)):
        columns["user"] = free.pop(0)
    if not {"item", "list"} & set(columns):
        if len(free) == 1:
            columns["other"] = free[0]
        elif not free and "relevance" in columns:  # in `id,label` the label is the answer
            columns["other"] = columns.pop("relevance")
    return Shape(path, form, columns, names, header)


def _team_line(lines: list[str]) -> int:
    """Return the line of Spotify's `team_info`, or 0. Its rules allow any team, and comments."""
    first = next((n for n, line in enumerate(lines) if line.strip()[:1] not in ("", "#")), 0)
    return first + 1 if re.match(r"\s*team_info\s*,", lines[first]) else 0


def as_rating_table(shape: Shape) -> Shape:
    """Take the first columns of a file with no header for the user, the item and the rating."""
    top = next(possible_headers(first_lines(shape.path)), None)
    if top is None or len(top.names) < 3:
        line = first_lines(shape.path)[top.line - 1 if top else 0]
        raise FileError(
            f"{shape.path}, line {top.line if top else 1}: {shown(line)} is not a user, an item "
            "and a rating. Start the file with a header such as `user,item,rating`."
        )
    roles = ("user", "item", "rating")
    names = (*roles, *(f"column {place + 1}" for place in range(3, len(top.names))))
    header = Header(names, top.separator, 0)
    columns = {role: role for role in roles}
    return replace(shape, format="table", columns=columns, names=names, header=header)


def holds_ratings(path: Path) -> bool:
    """A rating, or a number where a list would be, in a table that does not rank its rows."""
    shape = find_shape(path)
    roles = shape.columns
    if shape.format == "lists" or "rank" in roles or "score" in roles:
        return False
    if "rating" in roles:
        return True
    if (name := roles.get("list") or roles.get("other")) is None:
        return False
    cells = shape.read([name])[name].values
    is_numeric = matches(cells, r"^-?\d*\.?\d+(e-?\d+)?$").all()
    return bool(is_numeric and ("item" in roles or matches(cells, r"\.\d*[1-9]").any()))


def table_header(path: Path, lines: list[str]) -> Header | None:
    """Return an input's header, with made-up names if it has none; None if it is lists."""
    readings = [each for each in possible_headers(lines) if len(each.names) <= MAX_COLUMNS]
    if (header := recognise_header(lines)) or not readings:
        return header
    top = readings[0]
    for lone in (each for each in readings if len(each.names) == 1 and each.line <= TITLE_LINES):
        named = any(find_role(lone.names, role) for role in ("user", "item", "row", "list"))
        if named and (lone.line == 1 or len(readings[-1].names) == 1):
            return lone
    if len(top.names) == 1:
        return None
    in_columns = top.separator != " " and not re.match(r"[^\s,:]+:(?!:)", lines[top.line - 1])
    # An id such as `u17` is spelt like the one below it, and a column's name is not.
    firsts = {
        re.sub(r"\d+", "#", line.split(top.separator)[0]) for line in lines[top.line - 1 :][:2]
    }
    is_id = len(firsts) == 1 and "#" in min(firsts)
    if in_columns and not is_id and not any(re.search(r"^\W*\d", name) for name in top.names):
        return top
    if top.separator in ("::", "|") or doubt_about_lists(path, lines):
        names = tuple(f"column{place + 1}" for place in range(len(top.names)))
        return Header(names, top.separator, 0)
    return None
