"""Learn a layout from the organiser's sample submission, and prove that it can be reproduced."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from submissions.errors import FileError
from submissions.formats.layout import Layout
from submissions.formats.lists import read_lists
from submissions.formats.roles import find_role
from submissions.formats.sniff import recognise_header
from submissions.tables.arrow import texts
from submissions.tables.delimited import read_delimited
from submissions.tables.header import Header, possible_headers, split_line
from submissions.tables.table import Batch, Table
from submissions.tables.text import first_lines, open_text, shown

_REMEDY = "Describe the layout with `format` in [submission] instead of `like`."


@dataclass(frozen=True)
class Sample:
    """A sample's layout, and its header unless it is a file of lists."""

    path: Path
    layout: Layout
    header: Header | None
    encoding: str

    def ids(self) -> pa.Array:
        """Return the ids that start its rows, each once, in its order."""
        batches: Iterator[Batch]
        if self.header is None:
            batches = (
                replace(batch, cells=batch.cells[:1])
                for batch in read_lists(self.path, self.encoding)
            )
        else:
            place, names = self.layout.roles.index("user"), list(filter(None, self.header.names))
            batches = read_delimited(self.path, self.header, [names[place]], self.encoding)
        return Table.collect(["id"], batches).filled("id").cells().unique()


def read_sample(
    path: Path, k: int | None, item_separator: str | None = None, encoding: str = "utf-8"
) -> Sample:
    """Return the sample for lists of `k` items, or for ratings if `k` is None."""
    lines = first_lines(path, encoding)
    if indexed := lines and re.match(r'("")?[,;\t]"?\w', lines[0]):  # as pandas and R write one
        lines = [re.sub(r"^[^,;\t]*[,;\t]", "", line) for line in lines]
    readings = [header for header in possible_headers(lines) if len(header.names) > 1]
    if not any(map(str.strip, lines)):
        raise FileError(f"{path}: the sample is empty. {_REMEDY}")
    with open_text(path, encoding, newline="") as (file, _):
        newline = "\r\n" if file.readline().endswith("\r\n") else "\n"
    if k and re.match(r"[^\s,;:]+:", next(filter(str.strip, lines))):
        items = item_separator or (" " if " " in lines[0] and "," not in lines[0] else ",")
        layout = Layout(format="lists", separator=":", item_separator=items, newline=newline)
        return Sample(path, layout, None, encoding)
    readings[:0] = filter(None, [recognise_header(lines, by_names_only=True)])
    header = next((h for h in readings if h.separator != " " and all(h.names[:2])), None)
    if header is None or not _is_header(header, lines):
        if k and (marks := _marks_of_lists(lines, k)):
            layout = Layout(format="lists", separator=marks[0], item_separator=marks[1])
            return Sample(path, replace(layout, newline=newline), None, encoding)
        raise FileError(f"{path}, line 1: the sample has no header to copy. {_REMEDY}")
    body = {
        number: line
        for number, line in enumerate(lines[header.line :], header.line + 1)
        if line.strip(f" \t{header.separator}")
    }
    rows = [split_line(line, header.separator) for line in body.values()]
    layout = Layout(
        format="ratings",
        first_line=lines[header.line - 1],
        separator=header.separator,
        newline=newline,
        quoted=_always_quoted(list(body.values()), header),
    )
    layout = _shape(path, layout, header, rows, k)
    layout = replace(layout, item_separator=item_separator or layout.item_separator)
    for (number, line), row in zip(body.items(), rows, strict=True):
        if len(row) != len(header.names) or (k and not _reproduces(layout, line, row)):
            raise FileError(
                f"{path}, line {number}: {shown(line)} is in a layout that cannot be "
                f"reproduced. {_REMEDY}"
            )
    whole = replace(header, names=("", *header.names)) if indexed else header
    return Sample(path, layout, whole, encoding)


def _marks_of_lists(lines: list[str], k: int) -> tuple[str, str] | None:
    """Return what follows the user and what parts the items, if each line is a user and k items."""
    rows = [re.split(r"([,\t ])", line.strip()) for line in lines if line.strip()]
    if k < 2 or any(len(row) != 2 * k + 1 or not all(row) or '"' in "".join(row) for row in rows):
        return None
    marks = {(row[1], mark) for row in rows for mark in row[3::2]}
    return marks.pop() if len(marks) == 1 and len({row[0] for row in rows}) == len(rows) else None


def _is_header(header: Header, lines: list[str]) -> bool:
    below = split_line(next(filter(str.strip, lines[header.line :]), ""), header.separator)
    numeric = [re.fullmatch(r"[\d. ]+", name) for name in header.names[:2]]
    return (
        not numeric[0] and not (numeric[1] and len(below) == 2) and below[1:2] != [header.names[1]]
    )


def _always_quoted(lines: list[str], header: Header) -> tuple[bool, ...]:
    field = rf'(?:^|{re.escape(header.separator)})(?:(")(?:[^"]|"")*")?'
    starts = [re.findall(field, line) for line in lines]
    return tuple(all(column) for column in zip(*starts, strict=False))


def _shape(
    path: Path, layout: Layout, header: Header, rows: list[list[str]], k: int | None
) -> Layout:
    names = header.names
    if k is None and (roles := _rating_roles(names)):
        return replace(layout, roles=roles)
    ordering = {name: role for role in ("rank", "score") if (name := find_role(names, role))}
    ids = [name for name in names if name not in ordering]
    repeated = len({row[0] for row in rows}) < len(rows)
    if k and len(ids) == 2 and not find_role(ids[:1], "list"):
        if not (ordering or repeated):
            return _with_list_marks(layout, [row[-1] for row in rows])
        unnamed = iter(_pair_roles(ids))
        roles = tuple(ordering.get(name) or next(unnamed) for name in names)
        from_zero = "rank" in roles and any(row[roles.index("rank") :][:1] == ["0"] for row in rows)
        return replace(layout, format="long", roles=roles, first_rank=0 if from_zero else 1)
    if k and len(names) == 2 and names[1] in ordering:  # in `id,rank` the cell is a ranking
        return _with_list_marks(layout, [row[-1] for row in rows])
    if k and len(names) == k + 1 and len({re.sub(r"\d+", "", name) for name in names[1:]}) == 1:
        return replace(layout, format="wide")
    raise FileError(
        f"{path}, line {header.line}: there is no telling what belongs in each of the columns "
        f"{shown(', '.join(names))}. {_REMEDY}"
    )


def _pair_roles(names: Sequence[str]) -> tuple[str, str]:
    return ("item", "user") if find_role(names, "item") == names[0] else ("user", "item")


def _rating_roles(names: Sequence[str]) -> tuple[str, ...]:
    """Return the roles of `id,rating` or `user,item,rating` in any order; none for other tables."""
    if len(names) > 3 or not all(names) or len(set(names)) < len(names):
        return ()
    named = (find_role(names, role) for role in ("rating", "score", "list"))
    value = next(filter(None, named), names[-1])
    ids = [name for name in names if name != value]
    if len(ids) == 2 and find_role(ids, "row"):
        return ()
    unnamed = iter(_pair_roles(ids) if len(ids) == 2 else ["user"])
    return tuple("rating" if name == value else next(unnamed) for name in names)


def _with_list_marks(layout: Layout, cells: list[str]) -> Layout:
    together = "\n".join(cells)
    mark = next((mark for mark in (", ", " ", ",", "|", ";") if mark in together), " ")
    layout = replace(layout, format="kaggle", item_separator=mark)
    if not cells or not all(re.fullmatch(r"\[.*\]", cell) for cell in cells):
        return layout
    quote = next((quote for quote in "'\"" if f"[{quote}" in together), "")
    mark = mark if mark in together else ", "
    return replace(layout, item_separator=quote + mark + quote, brackets=(f"[{quote}", f"{quote}]"))


def _reproduces(layout: Layout, line: str, row: list[str]) -> bool:
    if layout.format == "kaggle":
        opening, closing = layout.brackets
        cell = "" if opening and row[1] == "[]" else row[1]
        cell = cell.removeprefix(opening).removesuffix(closing)
        # Further brackets, quotes and attached scores would pass for parts of ids.
        if re.search(r"^[\[({]|^'.*'$|:\d*\.\d", cell):
            return False
        items = cell.split(layout.item_separator.strip() or None)
        lists = np.arange(len(items))[None]
        written = b"".join(layout.render(texts(row[:1]), texts(map(str.strip, items)), lists))
    else:
        written = layout.table_rows([texts([cell]) for cell in row])
    ours = split_line(written.decode().rstrip("\r\n"), layout.separator)
    return list(map(str.split, ours)) == list(map(str.split, split_line(line, layout.separator)))
