"""Read vectors from a table: a list in each cell, or some columns of numbers."""

from collections.abc import Sequence

import numpy as np

from submissions.tables.arrow import flatten, list_lengths
from submissions.tables.numbers import parse_numbers
from submissions.tables.table import Table


def read_vectors(table: Table, names: Sequence[str], decimal: str | None) -> np.ndarray:
    """Return float32 rows x dimensions. A row with an empty list is NaN."""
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
