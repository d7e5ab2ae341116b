"""Read the start of each file in a folder, to see what it holds."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

import numpy as np

from contest.loading.github import LANGUAGE_LINE, REPO_LINE
from submissions.errors import FileError
from submissions.formats.lists import read_lists
from submissions.formats.sniff import (
    header_lines,
    table_header,
)
from submissions.tables.arrow import matches, positions, texts
from submissions.tables.delimited import read_delimited
from submissions.tables.header import Header
from submissions.tables.numbers import parse_numbers
from submissions.tables.structured import column_names, format_of, read_structured
from submissions.tables.table import Batch, Column, Table
from submissions.tables.text import first_lines
from submissions.tables.times import parse_times

_MAX_CELLS = 6_000_000
_SVMLIGHT_LINE = r"^\d+\s+qid:\d+\s+\d+:"
# Each with what every line fits, and what lists of items such as `ann/widget` would lack.
_GITHUB_TABLES = (
    ("github-repos", REPO_LINE, r",\d+[-/.]\d+[-/.]\d+"),
    ("github-languages", LANGUAGE_LINE, r"[^\d\s];"),
)


@dataclass(eq=False)
class Survey:
    """A file's format and first rows. Lists have the columns `user` and `item`."""

    path: Path
    name: str  # to show, and to tell its part by
    format: str
    table: Table
    whole: bool = True  # whether these are all of its rows
    size: int = 0  # in bytes
    header: Header | None = None
    parts: list[Path] = field(default_factory=list)  # further files that go on from it
    list_column: str | None = None  # its cells are lists of items, spread here over rows
    query: str | None = None  # gives the columns as they are here
    unpivoted: list[str] = field(default_factory=list)  # the columns that became items
    is_svmlight: bool = False
    step: str | None = None  # counts each user's rows or baskets, in the order that they come

    @property
    def names(self) -> list[str]:
        """Its columns."""
        return list(self.table.columns)

    @property
    def headless(self) -> bool:
        """Whether it is a table whose column names had to be made up."""
        return self.header is not None and self.header.line == 0

    def is_called(self, pattern: str) -> bool:
        """Return whether the file's name holds a match."""
        return is_called(self.name, pattern)

    def numbers(self, name: str) -> np.ndarray | None:
        """Return a column's known numbers, or None if it is not a column of numbers."""
        try:
            values = parse_numbers(self.table, name)
        except FileError:
            return None
        return None if np.isnan(values).all() else values

    def times(self, name: str) -> np.ndarray | FileError:
        """Return a column's times, or why it cannot be read as times."""
        try:
            return parse_times(self.table, name)
        except FileError as error:
            return error

    def share(self, name: str, pattern: str) -> float:
        """Return the share of a column's filled rows that hold a match."""
        column = self.table[name]
        found = matches(column.values, pattern)[column.codes][~column.empty()]
        return float(found.mean()) if len(found) else 0.0

    def variety(self, name: str) -> int:
        """Return the number of distinct values in a column."""
        return len(self.table[name].values.unique())


def word_in(name: str, pattern: str) -> str | None:
    """Return the first match that starts a word of a file's name."""
    words = re.sub(r"([a-z])([A-Z])", r"\1 \2", name).lower()
    found = re.search(rf"(?<![a-z])({pattern})", words)
    return found and found[1]


def is_called(name: str, pattern: str) -> bool:
    """Return whether a word of a file's name starts with a match."""
    return word_in(name, pattern) is not None


def overlap(column: Column, other: Column) -> float:
    """Return the share of the smaller column's distinct values that the larger one holds too."""
    small, large = sorted((column.values.unique(), other.values.unique()), key=len)
    return float((positions(small, large) >= 0).mean()) if len(small) else 0.0


def share_found(column: Column, other: Column) -> float:
    """Return the share of the first column's distinct values that the second holds too."""
    return (
        float((positions(column.values.unique(), other.values) >= 0).mean()) if len(column) else 0
    )


def survey(path: Path, name: str, encoding: str, more: Iterable[Path] = ()) -> Survey:
    """Look at one file, and `more` partitions of it. Raises FileError if that needs settings."""

    def start_of(form: str, names: list[str], batches: Iterable[Batch]) -> Survey:
        table, whole = _first_rows(names, batches)
        if not len(table):
            raise FileError(f"{path}: holds no row.")
        return Survey(path, name, form, table, whole)

    form = format_of(path)
    lines = first_lines(path, encoding) if form == "table" else []
    filled = texts(line.strip() for line in lines if line.strip())
    if len(filled) and matches(filled, _SVMLIGHT_LINE).all():
        form = "svmlight"
    if form != "table":
        names = column_names(path, form, encoding)
        files = (read_structured(each, form, names, encoding) for each in (path, *more))
        found = start_of("table", names, chain.from_iterable(files))
        if nested := next((each for each in names if found.share(each, r"^\{") > 0.5), None):
            raise FileError(f"{path}: `{nested}` is nested. Give the file a `query`.")
        return replace(found, is_svmlight=form == "svmlight")
    for form, pattern, sign in _GITHUB_TABLES:
        if matches(filled, pattern).all() and matches(filled, sign).any():
            return Survey(path, name, form, Table.collect([], []))
    if header := table_header(path, lines):
        names = [each for each in header.names if each]
        found = start_of("table", names, read_delimited(path, header, names, encoding))
        return replace(found, header=header)
    skip = header_lines(path, lines)
    return start_of("lists", ["user", "item"], read_lists(path, encoding, skip=skip))


def _first_rows(names: list[str], batches: Iterable[Batch]) -> tuple[Table, bool]:
    whole = True

    def start() -> Iterator[Batch]:
        nonlocal whole
        n_cells = 0
        for batch in batches:
            if n_cells > _MAX_CELLS:
                whole = False
                return
            n_cells += len(batch.lines) * len(names)
            yield batch

    return Table.collect(names, start()), whole
