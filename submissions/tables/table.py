"""Columns in memory, as text or in the type that their file gave, with each row's line."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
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
    list_lengths,
    positions,
    take,
    text,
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
        """Return a column with these cells as text."""
        encoded = (as_text(cells) if is_list(cells) else cells).dictionary_encode("encode")
        return cls(as_numpy(encoded.indices), pc.utf8_trim_whitespace(as_text(encoded.dictionary)))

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
        codes = [
            column.codes + np.int32(start) for column, start in zip(columns, starts, strict=False)
        ]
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

    def select(self, rows: np.ndarray | slice) -> Self:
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


def is_list(cells: pa.Array) -> bool:
    """Return whether each cell is a list."""
    return pa.types.is_large_list(cells.type)


def as_text(cells: pa.Array) -> pa.Array:
    """Spell cells of any type as a file would. A list's elements stand between separators."""
    if is_list(cells):
        spelt = pa.LargeListArray.from_arrays(cells.offsets, as_text(cells.values))
        return pc.binary_join(spelt, text(LIST_SEPARATOR))
    if pa.types.is_floating(cells.type):
        # A table with gaps stores whole-number ids as floats, which would print as 1e+10.
        is_whole = pc.and_(pc.equal(pc.floor(cells), cells), pc.is_finite(cells))
        digits = pc.if_else(is_whole, cells, pa.nulls(1)[0]).cast(pa.decimal256(76, 0), safe=False)
        cells = pc.if_else(
            pc.is_nan(cells), text(""), pc.coalesce(digits.cast(TEXT), cells.cast(TEXT))
        )
    spelt = cells.cast(TEXT)
    if pa.types.is_decimal(cells.type):
        spelt = pc.replace_substring_regex(spelt, r"\.0+$", "")
    return pc.coalesce(spelt, text("")) if spelt.null_count else spelt


class _Encoder:
    """Builds a column from windows of cells. They stay typed while all have one type."""

    def __init__(self) -> None:
        self.codes: list[np.ndarray] = [np.zeros(0, np.int32)]
        self.closed: list[pa.Array] = []
        self.values = texts([])
        self.typed: list[pa.Array] = []

    def add(self, cells: list[pa.Array]) -> None:
        cells, self.typed = self.typed + cells, []
        if (
            len(types := {each.type for each in cells}) < 2
            and TEXT not in types
            and not self.values
        ):
            self.typed = cells
            return
        cells = list(map(as_text, cells))
        # Hashing the values so far again keeps them distinct, until that outweighs the new cells.
        if len(self.values) > sum(map(len, cells)):
            self.closed.append(self.values)
            self.values = texts([])
        chunks = pa.chunked_array([self.values, *cells], TEXT).dictionary_encode().chunks
        if chunks:
            codes = np.concatenate([as_numpy(chunk.indices) for chunk in chunks])
            self.codes.append(codes[len(self.values) :] + sum(map(len, self.closed)))
            self.values = chunks[-1].dictionary

    def column(self) -> Column | pa.Array:
        if self.typed:
            return pa.concat_arrays(self.typed)
        values = pc.utf8_trim_whitespace(concat([*self.closed, self.values]))
        return Column(np.concatenate(self.codes), values)


@dataclass
class Table:
    """Named columns. `table[name]` is a column as text, trimmed of white space."""

    columns: dict[str, Column | pa.Array]
    lines: np.ndarray
    origins: list[tuple[int, str]] = field(default_factory=list)  # with their first rows
    _spelt: dict[str, Column] = field(default_factory=dict, init=False, repr=False)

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
        if isinstance(cells := self.columns[name], Column):
            return cells
        if name not in self._spelt:
            self._spelt[name] = Column.of(cells)
        return self._spelt[name]

    def typed(self, name: str) -> pa.Array | None:
        """Return a column's cells, if its file gave them a type."""
        return None if isinstance(cells := self.columns[name], Column) else cells

    def lists(self, name: str) -> pa.Array | None:
        """Return a list for each row, or None if the column holds no lists."""
        if (cells := self.typed(name)) is not None:
            return cells if is_list(cells) else None
        if not self[name].holds_lists():
            return None
        return take(pc.split_pattern(self[name].values, LIST_SEPARATOR), self[name].codes)

    def select(self, rows: np.ndarray) -> Self:
        """Return the rows at these positions, which must not fall."""
        columns = {
            name: Column(c.codes[rows], c.values) if isinstance(c, Column) else take(c, rows)
            for name, c in self.columns.items()
        }
        origins = [(int(np.searchsorted(rows, first)), origin) for first, origin in self.origins]
        return type(self)(columns, self.lines[rows], origins)

    def place(self, row: int | np.integer) -> str:
        """Return the file and line of a row."""
        batch = bisect_right(self.origins, row, key=lambda origin: origin[0]) - 1
        return f"{self.origins[batch][1]} {self.lines[row]}"

    def spread(self, name: str, *parallel: str) -> tuple[Self, np.ndarray]:
        """Return a row for each element of a column's lists, and the row that each comes from.

        Lists in the `parallel` columns go element by element. Any other cell is repeated.
        """
        if (lists := self.lists(name)) is None:
            return self, np.arange(len(self), dtype=np.int32)
        lengths, rows = list_lengths(lists), flatten(lists)[0]
        spread = {n: own for n in (name, *parallel) if (own := self.lists(n)) is not None}
        others = {n: cells for n, cells in self.columns.items() if n not in spread}
        table = replace(self, columns=others).select(rows)
        for other, own in spread.items():
            problem = f"is not as long as the list in {name}. Give both one value for each item."
            self.refuse(other, list_lengths(own) != lengths, problem)
            cells = own.flatten()
            table.columns[other] = Column.of(cells) if cells.type == TEXT else cells
        table.columns = {other: table.columns[other] for other in self.columns}
        return table, rows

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
