"""Read vectors: a list in each cell of a table, some columns of numbers, or a .npy file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from contest.errors import ContestError
from submissions.tables.arrow import flatten, list_lengths, matches
from submissions.tables.numbers import parse_numbers
from submissions.tables.table import LIST_SEPARATOR, Column, Table

_WRITTEN_LIST = r"^\s*[\[({]|\d[\s;|]+[-+.\d]|\d,\s|,.*,"


def read_vectors(table: Table, names: Sequence[str], decimal: str | None) -> np.ndarray:
    """Return float32 rows x dimensions. A row with an empty list is NaN."""
    if len(names) == 1:
        table = with_lists_in_text(table, names[0])
    if len(names) > 1 or (lists := table.lists(names[0])) is None:
        return np.column_stack([parse_numbers(table, n, decimal, dtype=np.float32) for n in names])
    lengths = list_lengths(lists)
    if table.typed(names[0]) is None:
        lengths = lengths * ~table[names[0]].empty()
    width = np.bincount(lengths, lengths > 0).argmax()
    problem = f"is not {width} numbers, as the other vectors are. Give all one length."
    table.refuse(names[0], (lengths > 0) & (lengths != width), problem)
    own = Table({names[0]: table.columns[names[0]]}, table.lines, table.origins)
    values = parse_numbers(own.spread(names[0])[0], names[0], decimal, dtype=np.float32)
    vectors = np.full((len(table), width), np.nan, np.float32)
    vectors[lengths > 0] = values[(lengths > 0)[flatten(lists)[0]]].reshape(-1, width)
    return vectors


def with_lists_in_text(table: Table, name: str) -> Table:
    """Read cells such as `[0.5, 1]`, `[0.5 1.]` and `0.5 1` as lists."""
    if table.typed(name) is not None or not matches(table[name].values, _WRITTEN_LIST).any():
        return table
    bare = pc.replace_substring_regex(table[name].values, r"^[\s\[({]+|[\s\])}]+$", "")
    lists = pc.replace_substring_regex(bare, r"\s*[,;|]\s*|\s+", LIST_SEPARATOR)
    return Table({name: Column(table[name].codes, lists)}, table.lines, table.origins)


def read_vector_files(paths: Sequence[Path], n_rows: int, table: str) -> np.ndarray:
    """Return float32 rows x dimensions from files that hold a vector for each row of a table."""
    parts = [_matrix(path) for path in paths]
    for path, part in zip(paths, parts, strict=True):
        if part.shape[1] != parts[0].shape[1]:
            raise ContestError(
                f"{path}: has vectors of {part.shape[1]} numbers, and {paths[0].name} of "
                f"{parts[0].shape[1]}. Give all one length."
            )
    if (found := sum(map(len, parts))) != n_rows:
        raise ContestError(
            f"{paths[0]}: holds {found:,} vectors, but {table} has {n_rows:,} rows. Give one for "
            "each row, in the table's order."
        )
    with np.errstate(over="ignore"):
        vectors = np.concatenate(parts, dtype=np.float32)
    if (endless := np.isinf(vectors).any(axis=1)).any():
        raise ContestError(
            f"{paths[0]}: vector {endless.argmax() + 1:,} holds an infinite number. Mend it, or "
            "fill it with NaN if it is unknown."
        )
    return vectors


def _matrix(path: Path) -> np.ndarray:
    remedy = "Save one matrix of numbers with `numpy.save`, all its rows of one length."
    try:
        matrix = np.lib.format.open_memmap(path, "r")
    except ValueError as error:
        raise ContestError(f"{path}: cannot be read as vectors ({error}). {remedy}") from None
    if matrix.ndim != 2 or not matrix.shape[1] or matrix.dtype.kind not in "biuf":
        raise ContestError(f"{path}: holds {matrix.dtype} in the shape {matrix.shape}. {remedy}")
    return matrix
