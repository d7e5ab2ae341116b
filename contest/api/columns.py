"""Frames and arrays of any library as Arrow columns, and ids back in the user's own form."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.sparse import issparse

from contest.errors import ContestError
from submissions.tables.structured import plain
from submissions.tables.table import as_text

Columns = list[tuple[str, Any]]  # as their library holds them, until they are needed


def is_frame(value: object) -> bool:
    """Return whether it is a frame of pandas, Polars or Arrow, or a sparse matrix."""
    is_arrow = hasattr(value, "__arrow_c_stream__") and hasattr(value, "schema")
    return is_arrow or isinstance(value, pd.DataFrame) or issparse(value) or _is_lazy(value)


def _is_lazy(value: object) -> bool:
    return hasattr(type(value), "collect_schema") and hasattr(type(value), "collect")


def columns_of(frame: Any) -> Columns:
    """Return a frame's columns. A named index is one, and a matrix has row, column and value."""
    if issparse(frame):
        entries = frame.tocoo(copy=True)
        entries.sum_duplicates()
        entries.eliminate_zeros()
        return [("row", entries.row), ("column", entries.col), ("value", entries.data)]
    if isinstance(frame, Mapping | pd.Series):  # a key: each user's items
        items = [list(v) if pd.api.types.is_list_like(v) else [v] for _, v in frame.items()]
        return [("user", list(frame.keys())), ("items", items)]
    if isinstance(frame, pd.DataFrame):
        levels = [name for name in frame.index.names if name is not None and name not in frame]
        return [(str(n), c) for n, c in (frame.reset_index(levels) if levels else frame).items()]
    if not is_frame(frame):
        raise ContestError(f"a {type(frame).__name__} is no frame of pandas, Polars or Arrow.")
    table = pa.table(frame.collect() if _is_lazy(frame) else frame)
    return list(zip(table.column_names, table.columns, strict=True))


def as_arrow(column: Any) -> pa.Array:
    """Return a column in its own type, or as text if Arrow has none for it."""
    if not isinstance(column, pd.Series) and hasattr(column, "__arrow_c_stream__"):
        return pa.chunked_array(column).combine_chunks()
    column = column.to_pandas() if isinstance(column, pa.Array) else pd.Series(column)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return as_arrow(column.cat.categories).take(pa.array(c := column.cat.codes, mask=c < 0))
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    try:
        values = pa.array(column, from_pandas=True)
        if not isinstance(values.type, pa.BaseExtensionType):  # such as the intervals of `pd.cut`
            return (
                pa.chunked_array(values).combine_chunks() if hasattr(values, "chunks") else values
            )
    except (pa.ArrowException, OverflowError):
        pass
    return pa.array([_spelt(each) for each in column.where(column.notna(), "")])


def _spelt(value: Any) -> Any:
    if isinstance(value, list | np.ndarray):
        return list(map(_spelt, value))
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def write_frame(columns: Columns, path: Path) -> None:
    """Write Parquet, which goes through the same reader as any file."""
    with path.open("wb") as file:
        pq.write_table(pa.table({name: as_arrow(column) for name, column in columns}), file)


def id_text(value: object) -> str:
    """Spell one id as the reader does."""
    return as_text(plain("an id", "", as_arrow([value])))[0].as_py().strip()


@dataclass
class Ids:
    """The user's own form of each id, by its text."""

    own: dict[str, object] = field(default_factory=dict)

    def learn(self, column: Any) -> None:
        """Note a column's ids. The first form of an id wins."""
        if isinstance(column, pd.Series) and column.dtype == object:
            values = column.explode().dropna().unique().tolist()
        else:
            cells = plain("a frame", "", as_arrow(column))
            values = (cells.flatten() if hasattr(cells, "offsets") else cells).unique().drop_null()
            values = values.to_pylist()
        spelt = as_text(plain("a frame", "", as_arrow(values))).to_pylist()
        for text, value in zip(spelt, values, strict=True):
            whole = isinstance(value, float) and value.is_integer()
            self.own.setdefault(text.strip(), int(value) if whole else value)

    def restored(self, texts: pd.Series) -> pd.Series:
        """Return ids in their own form. One that no frame held stays text."""
        if not self.own:
            return texts
        codes, distinct = pd.factorize(texts)
        own = pd.Series([self.own.get(text, text) for text in distinct])
        return own.take(codes).set_axis(texts.index)
