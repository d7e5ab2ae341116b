"""Tell from its first lines how a submission or a key is laid out, and read its columns."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from submissions.errors import FileError
from submissions.formats.layout import Layout
from submissions.formats.lists import header_lines, read_lists
from submissions.formats.recognition import ROLES, doubt_about_lists, recognise_header
from submissions.formats.roles import Hints, find_role
from submissions.tables.arrow import as_numpy, take
from submissions.tables.delimited import read_delimited
from submissions.tables.header import Header, split_line
from submissions.tables.structured import column_names, format_of, read_structured
from submissions.tables.table import Batch, Table
from submissions.tables.text import counted, first_lines, read_blocks, shown, suffix

_TREC_COLUMNS = {
    "trec": ("user", "Q0", "item", "position", "score", "tag"),
    "qrels": ("user", "0", "item", "relevance"),
}
_USUAL = (":", ",", " ", "\t", ", ")


@dataclass(frozen=True)
class Shape:
    """A file as `lists`, `table`, `parquet`, `jsonl`, `trec` or `qrels`."""

    path: Path
    format: str
    columns: dict[str, str] = field(default_factory=dict)  # a column's name, by its role
    names: tuple[str, ...] = ()  # all of its columns
    header: Header | None = None
    layout: Layout | None = None  # the contest's own layout, if the file is in it
    skip: int = 0  # lines above lists, such as a title
    doubt: str | None = None  # why these lists may really be a table with no header

    def read(self, wanted: Sequence[str]) -> Table:
        """Return these columns."""
        if self.format == "lists":
            return Table.collect(["user", "item"], self._lists())
        if self.header:
            return Table.collect(wanted, read_delimited(self.path, self.header, wanted))
        if self.format in _TREC_COLUMNS:
            return Table.collect(wanted, self._trec(wanted))
        return Table.collect(wanted, read_structured(self.path, self.format, wanted))

    def unclear(self, what: str, names: str) -> FileError:
        """Return the error for a table in which a needed column cannot be told."""
        return FileError(
            f"{self.path}, line {self.header.line if self.header else 1}: cannot tell which of "
            f"{', '.join(map(shown, self.names))} holds {what}. Name the columns {names}."
        )

    def _lists(self) -> Iterator[Batch]:
        if (layout := self.layout) is None:
            return read_lists(self.path, skip=self.skip)
        return read_lists(
            self.path,
            separator=None if layout.separator in _USUAL else layout.separator,
            item_separator=None if layout.item_separator in _USUAL else layout.item_separator,
            skip=int(starts_as(self.path, layout)),
            user_column=layout.user_column,
        )

    def _trec(self, wanted: Sequence[str]) -> Iterator[Batch]:
        width = len(self.names)
        for block in read_blocks(self.path):
            numbers, lines = block.filled_lines()
            fields = pc.ascii_split_whitespace(lines)
            sizes = as_numpy(pc.list_value_length(fields))
            if (bad := sizes != width).any():
                raise FileError(
                    f"{self.path}, line {numbers[bad.argmax()]}: has "
                    f"{counted(sizes[bad.argmax()], 'field')}, but a TREC line has {width}: "
                    f"{' '.join(self.names)}. Mend or remove the line."
                )
            starts = np.arange(len(lines)) * width
            cells = [take(fields.flatten(), starts + self.names.index(name)) for name in wanted]
            yield Batch(f"{self.path}, line", numbers, cells)


def starts_as(path: Path, layout: Layout) -> bool:
    """Return whether the file starts with the layout's header or fixed line."""
    top = first_lines(path, count=1)
    return bool(top and layout.first_line and top[0].strip() == layout.first_line.strip())


def as_lists(path: Path, layout: Layout | None = None) -> Shape:
    """Return the shape of a file that is known to be lists."""
    return Shape(path, "lists", {"user": "user", "item": "item"}, layout=layout)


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
    if layout and not layout.user_column and not re.match(r"[^\s,:]+:", filled[0]):
        return as_lists(path, layout)
    if layout and starts_as(path, layout):
        return as_lists(path, layout) if layout.format == "lists" else _own_table(path, layout)
    form = _trec_format([re.split("[ \t]+", line) for line in filled])
    if form == "trec" or (form == "qrels" and not lists):
        names = _TREC_COLUMNS[form]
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


def _trec_format(rows: list[list[str]]) -> str | None:
    if len(rows[0]) == 6 and rows[0][1].upper() == "Q0":
        return "trec"
    judged = [len(r) == 4 and r[1] in ("0", "Q0") and r[3].lstrip("-").isdecimal() for r in rows]
    return "qrels" if judged[0] and np.mean(judged) > 0.5 else None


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
