"""Columns of text in memory, which remember the file and line of every row."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from submissions.errors import FileError
from submissions.tables.arrow import (
    TEXT,
    as_numpy,
    concat,
    flatten,
    holds,
    is_empty,
    positions,
    take,
    texts,
)
from submissions.tables.text import shown

# Stands between the elements of a list that Parquet, JSON or a query holds in one cell.
LIST_SEPARATOR = "\x1f"
MAX_ROWS = 1_000_000_000
_WINDOW_BYTES = 400_000_000


@dataclass(frozen=True)
class Column:
    """Row r holds `values[codes[r]]`. Values seldom repeat, so work on them is cheap."""

    codes: np.ndarray
    values: pa.Array

    @classmethod
    def of(cls, cells: pa.Array) -> Self:
        """Return a column with these cells, whose values do not repeat."""
        encoded = cells.cast(TEXT).dictionary_encode()
        return cls(as_numpy(encoded.indices), encoded.dictionary)

    @classmethod
    def blank(cls, length: int, value: str = "") -> Self:
        """Return a column that holds one value throughout."""
        return cls(np.zeros(length, np.int32), texts([value][:length]))

    @classmethod
    def stack(cls, columns: Sequence[Self]) -> Self:
        """Return the columns' rows one after another."""
        if len(columns) == 1:
            return columns[0]
        starts = np.cumsum([0, *(len(column.values) for column in columns)]).tolist()
        codes = [column.codes + start for column, start in zip(columns, starts, strict=False)]
        values = concat(column.values for column in columns)
        return cls(np.concatenate([np.zeros(0, np.int32), *codes]), values)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, row: int | np.integer) -> str:
        return self.values[int(self.codes[row])].as_py()

    def cells(self) -> pa.Array:
        """Return every row's text."""
        return take(self.values, self.codes)

    def holds_lists(self) -> bool:
        """Return whether any cell is a list, as those of Parquet, JSON or a query can be."""
        return holds(self.values, LIST_SEPARATOR)

    def empty(self) -> np.ndarray:
        """Return which rows are empty."""
        return is_empty(self.values)[self.codes]

    def find(self, among: pa.Array) -> np.ndarray:
        """Return each row's position in `among`, or -1."""
        return positions(self.values, among)[self.codes]

    def select(self, rows: np.ndarray) -> Self:
        """Return these rows, without the values that only other rows hold."""
        codes = self.codes[rows]
        used = np.zeros(len(self.values), bool)
        used[codes] = True
        return type(self)((np.cumsum(used, dtype=np.int32) - 1)[codes], take(self.values, used))


@dataclass(frozen=True)
class Batch:
    """Some rows as a parser gives them. `origin` is such as `a.csv, line`."""

    origin: str
    lines: np.ndarray
    cells: Sequence[pa.Array]


class _Encoder:
    """Builds a column from windows of cells."""

    def __init__(self) -> None:
        self.codes: list[np.ndarray] = [np.zeros(0, np.int32)]
        self.closed: list[pa.Array] = []
        self.values = texts([])

    def add(self, cells: list[pa.Array]) -> None:
        if not cells:
            return
        # Hashing the values so far again keeps them distinct, until that outweighs the new cells.
        if len(self.values) > sum(map(len, cells)):
            self.closed.append(self.values)
            self.values = texts([])
        chunks = pa.chunked_array([self.values, *cells], TEXT).dictionary_encode().chunks
        if chunks:
            codes = np.concatenate([as_numpy(chunk.indices) for chunk in chunks])
            self.codes.append(codes[len(self.values) :] + sum(map(len, self.closed)))
            self.values = chunks[-1].dictionary

    def column(self) -> Column:
        values = pc.utf8_trim_whitespace(concat([*self.closed, self.values]))
        return Column(np.concatenate(self.codes), values)


@dataclass
class Table:
    """Named columns whose cells are trimmed of white space."""

    columns: dict[str, Column]
    lines: np.ndarray
    origins: list[tuple[int, str]] = field(default_factory=list)  # with their first rows

    @classmethod
    def collect(cls, names: Sequence[str], batches: Iterable[Batch], threads: int = 1) -> Self:
        """Gather batches, encoding them a window at a time so that ids are never all spelt out.

        With a second thread, one window is encoded while the next is parsed.
        """
        encoders = [_Encoder() for _ in names]

        def encode(window: list[Batch]) -> None:
            for place, encoder in enumerate(encoders):
                encoder.add([batch.cells[place] for batch in window])
            window.clear()

        lines, origins, n_rows, size = [np.zeros(0, np.uint32)], [], 0, 0
        window: list[Batch] = []
        with ThreadPoolExecutor(1) as helper:
            earlier: Future[None] = helper.submit(encode, [])
            for batch in batches:
                origins.append((n_rows, batch.origin))
                lines.append(batch.lines.astype(np.uint32))
                n_rows += len(batch.lines)
                require_few_rows(batch.origin.rpartition(",")[0], n_rows)
                window.append(batch)
                size += sum(cells.nbytes for cells in batch.cells)
                if size > _WINDOW_BYTES:
                    earlier.result()
                    earlier, window, size = helper.submit(encode, window), [], 0
                    if threads == 1:
                        earlier.result()
            earlier.result()
        encode(window)
        columns = {name: encoders.pop(0).column() for name in names}
        pa.default_memory_pool().release_unused()
        return cls(columns, np.concatenate(lines), origins)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, name: str) -> Column:
        return self.columns[name]

    def place(self, row: int | np.integer) -> str:
        """Return the file and line of a row."""
        batch = bisect_right(self.origins, row, key=lambda origin: origin[0]) - 1
        return f"{self.origins[batch][1]} {self.lines[row]}"

    def spread(self, name: str) -> Self:
        """Return the table with a row for each element of the lists in a column's cells."""
        lists = pc.split_pattern(self[name].values, LIST_SEPARATOR)
        rows, elements = flatten(take(lists, self[name].codes))
        columns = {other: Column(c.codes[rows], c.values) for other, c in self.columns.items()}
        columns[name] = Column.of(pc.utf8_trim_whitespace(elements))
        origins = [(int(np.searchsorted(rows, first)), origin) for first, origin in self.origins]
        return type(self)(columns, self.lines[rows], origins)

    def refuse(self, name: str, bad_rows: np.ndarray, problem: str) -> None:
        """Raise an error about the first bad row's cell, if there is a bad row."""
        if bad_rows.any():
            row = bad_rows.argmax()
            raise FileError(f"{self.place(row)}: {name} {shown(self[name][row])} {problem}")

    def filled(self, name: str) -> Column:
        """Return a column in which an empty cell is an error."""
        self.refuse(name, self[name].empty(), "is empty. Fill it in, or remove the row.")
        return self[name]


def require_few_rows(place: object, n_rows: int) -> None:
    """Refuse a table whose rows could not be numbered in 32 bits, alone or with another."""
    if n_rows > MAX_ROWS:
        raise FileError(
            f"{place}: brings the table past the limit of {MAX_ROWS:,} rows. Keep a part of it, "
            "such as the latest."
        )


def places_in_runs(groups: np.ndarray) -> np.ndarray:
    """Number the rows of each run of equal values in a sorted array, from 0."""
    sizes = np.bincount(groups)
    return np.arange(len(groups)) - (np.cumsum(sizes) - sizes)[groups]


def first_rows(values: np.ndarray) -> np.ndarray:
    """Return which rows are the first to hold their value."""
    first = np.zeros(len(values), bool)
    first[np.unique(values, return_index=True)[1]] = True
    return first


def among(values: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    """Return which values are in a sorted array."""
    if not len(ordered):
        return np.zeros(len(values), bool)
    return ordered[np.minimum(np.searchsorted(ordered, values), len(ordered) - 1)] == values


def pair_codes(users: np.ndarray, items: np.ndarray) -> np.ndarray:
    """Return one int64 for each pair of numbers; `>> 32` gives the first back."""
    return users.astype(np.int64) << 32 | items


def distinct(values: np.ndarray) -> np.ndarray:
    """Return the distinct integers, sorted. `np.unique` hashes them, which is far slower."""
    values = np.sort(values)
    return values[np.diff(values, prepend=values[:1] - 1) != 0]
