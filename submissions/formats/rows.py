"""The `rows` and `ranks` formats, which give a value to every row that a request shows."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from submissions.errors import FileError
from submissions.formats.layout import Layout
from submissions.formats.predictions import match_rows
from submissions.formats.roles import Hints, find_role
from submissions.formats.sniff import find_shape
from submissions.tables.arrow import TEXT, as_arrow, as_numpy, flatten, glue, take, text, to_bytes
from submissions.tables.header import plain_name, possible_headers
from submissions.tables.numbers import parse_numbers
from submissions.tables.ranks import ranks_in_lists
from submissions.tables.structured import format_of
from submissions.tables.table import Batch, Column, Table, pair_codes, places_in_runs
from submissions.tables.text import first_lines, read_blocks, shown

_RANKS = r"^(?P<id>[^\[]*?)\s*\[(?P<ranks>[^\]]*)\]$"
_ROWS_PER_BLOCK = 1_000_000

Codes = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class RowValues:
    """A file's values, in its order. A file may leave out the requests, or the items."""

    requests: Column | None
    items: Column | None
    values: np.ndarray
    are_ranks: bool
    lines: np.ndarray

    @property
    def scores(self) -> np.ndarray:
        """The values, with the best the highest."""
        return -self.values if self.are_ranks else self.values


@dataclass(frozen=True)
class Shown:
    """The rows that some requests show. Request r has starts[r]:starts[r + 1], in its order."""

    requests: pa.Array
    starts: np.ndarray
    items: Column
    file_rows: np.ndarray  # where each row stands in the contest's files

    @classmethod
    def of(cls, found: RowValues) -> Shown:
        """Return the rows of a file that names their requests."""
        assert found.requests is not None
        names = found.requests.cells().unique()
        owners = found.requests.find(names)
        order = np.argsort(owners, kind="stable")
        items = found.items or Column.of(as_arrow(places_in_runs(owners) + 1))
        return cls(names, np.append(0, np.cumsum(np.bincount(owners))), items.select(order), order)

    @cached_property
    def owners(self) -> np.ndarray:
        """Each row's request."""
        return np.repeat(np.arange(len(self.requests)), np.diff(self.starts))

    def name(self, row: int) -> str:
        """Say which a row is."""
        return f"item {shown(self.items[row])} of request {shown(self.requests[self.owners[row]])}"

    def codes(self, requests: Column | None, items: Column | None, size: int) -> Codes:
        """Number these rows and `size` rows of a file alike, by the ids that the file gives."""
        if requests is None and items is None:
            return self.file_rows, np.arange(size)
        own, other = np.zeros(len(self.owners), np.int64), np.zeros(size, np.int64)
        if requests is not None:
            own, other = self.owners, requests.find(self.requests)
        if items is None:
            return pair_codes(own, places_in_runs(own)), pair_codes(
                other, places_in_runs(other + 1)
            )
        known = self.items.values
        return pair_codes(own, self.items.find(known)), pair_codes(other, items.find(known))

    def rows_in(self, found: RowValues) -> np.ndarray:
        """Return where a file has each of these rows, or -1."""
        codes = self.codes(found.requests, found.items, len(found.values))
        return match_rows(*map(as_arrow, codes))

    def render(self, layout: Layout, values: np.ndarray, ties: np.ndarray) -> Iterator[bytes]:
        """Yield the rows of a submission. Of two equal values, the lower of `ties` ranks first."""
        ranks = ranks_in_lists(self.starts, values, ties) + 1
        if layout.format == "ranks":
            for first in range(0, len(self.requests), _ROWS_PER_BLOCK // 10):
                starts = self.starts[first : first + _ROWS_PER_BLOCK // 10 + 1]
                names, own = (
                    self.requests[first : first + len(starts) - 1],
                    ranks[starts[0] : starts[-1]],
                )
                yield _ranks_lines(names, starts - starts[0], own)
            return
        order = np.argsort(self.file_rows)
        for rows in np.split(order, range(_ROWS_PER_BLOCK, len(order), _ROWS_PER_BLOCK)):
            columns = {
                "user": take(self.requests, self.owners[rows]),
                "item": self.items.select(rows).cells(),
                "rank": as_arrow(ranks[rows]),
                "score": as_arrow(values[rows].astype(np.float32)),
            }
            yield layout.table_rows([columns[role] for role in layout.roles])


def holds_ranks(path: Path) -> bool:
    """Return whether a file is in the `ranks` format."""
    lines = first_lines(path) if format_of(path) == "table" else []
    return bool(re.match(_RANKS, next((line.strip() for line in lines if line.strip()), "")))


def roles_of_rows(header: Sequence[str], names: Mapping[str, str], value: str) -> tuple[str, ...]:
    """Return what each column holds. The value is last, and `names` tell the other two apart."""
    if len(header) == 2:
        return ("item", value)
    first, second = map(plain_name, header[:2])
    swapped = first == plain_name(names["item"]) or second == plain_name(names["user"])
    return ("item", "user", value) if swapped else ("user", "item", value)


def read_sample_of_rows(path: Path, names: Mapping[str, str], value: str, encoding: str) -> Layout:
    """Return the layout of an organiser's sample."""
    lines = [line for line in first_lines(path, encoding) if line.strip()]
    if lines and re.match(_RANKS, lines[0].strip()):
        return Layout(format="ranks")
    header = next((each for each in possible_headers(lines[:1]) if len(each.names) in (2, 3)), None)
    if header is None:
        raise FileError(
            f"{path}, line 1: is neither `237 [4,1,3,2]` nor a header of two or three columns. "
            "Describe the layout with `format` in [submission] instead of `like`."
        )
    value = "rank" if find_role(header.names[-1:], "rank") else value
    roles = roles_of_rows(header.names, names, value)
    return Layout(format="rows", first_line=lines[0], separator=header.separator, roles=roles)


def _ranks_lines(requests: pa.Array, starts: np.ndarray, ranks: np.ndarray) -> bytes:
    """Return a line such as `237 [4,1,3,2]` for each request."""
    lists = pa.LargeListArray.from_arrays(as_arrow(starts), as_arrow(ranks).cast(TEXT))
    return to_bytes(glue([requests, " [", pc.binary_join(lists, text(",")), "]\n"]))[1].tobytes()


def read_row_values(
    path: Path, hints: Hints | None = None, layout: Layout | None = None
) -> RowValues:
    """Read either format. A table in the contest's `layout` has its columns; others need names."""
    top = [] if format_of(path) != "table" else [s for s in first_lines(path) if s.strip(" ,;")]
    if holds_ranks(path):
        table = Table.collect(["request", "rank"], _ranks(path))
        return RowValues(
            table["request"], None, parse_numbers(table, "rank", required=True), True, table.lines
        )
    if layout and len(layout.roles) == 1 and top and not re.search(r"[,;\t]", top[-1]):
        blocks = (
            block.filled_lines() for block in read_blocks(path, skip=int(bool(layout.first_line)))
        )
        table = Table.collect(
            ["value"], (Batch(f"{path}, line", n, [cells]) for n, cells in blocks)
        )
        values = parse_numbers(table, "value", required=True)
        return RowValues(None, None, values, layout.roles == ("rank",), table.lines)
    shape = find_shape(path, hints, layout if layout and layout.format == "rows" else None)
    columns, is_rank_layout = shape.columns, bool(layout and layout.roles[-1] == "rank")
    spare = [
        name for name in shape.names[-1:] if name not in (columns.get("user"), columns.get("item"))
    ]
    value = columns.get("score") or columns.get("rank") or next(iter(spare), None)
    if value is None or "item" not in columns or shape.format == "lists":
        raise replace(shape, names=shape.names or ("",)).unclear(
            "the scores", "`user`, `item` and `score`"
        )
    table = shape.read(list(filter(None, [columns.get("user"), columns["item"], value])))
    return RowValues(
        table.filled(columns["user"]) if "user" in columns else None,
        table.filled(columns["item"]),
        parse_numbers(table, value, required=True),
        value == columns.get("rank") or (value not in columns.values() and is_rank_layout),
        table.lines,
    )


def _ranks(path: Path) -> Iterator[Batch]:
    for block in read_blocks(path):
        numbers, lines = block.filled_lines()
        if (found := pc.extract_regex(lines, _RANKS)).null_count:
            bad = as_numpy(found.is_null()).argmax()
            raise FileError(
                f"{path}, line {numbers[bad]}: {shown(lines[bad])} is not such as `237 [4,1,3,2]`. "
                "Mend or remove the line."
            )
        requests, lists = found.flatten()
        rows, ranks = flatten(pc.split_pattern(lists, ","))
        yield Batch(f"{path}, line", numbers[rows], [take(requests, rows), ranks])
