"""Columns as people have them in pandas, on their way to a file and back."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq


def with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the frame with text for names, and with a named index among its columns."""
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    return (frame.reset_index(levels) if levels else frame).rename(columns=str)


def write_frame(frame: pd.DataFrame, path: Path, ids: Collection[str] = ()) -> None:
    """Write Parquet that reads as the frame's CSV would. The columns `ids` are written as text."""
    columns = {
        str(name): _as_text(column) if name in ids else _as_arrow(column)
        for name, column in frame.items()
    }
    with path.open("wb") as file:
        pq.write_table(pa.table(columns), file)


def id_text(value: object) -> str:
    """Spell an id as a file would. A column with gaps holds whole numbers as floats."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _as_text(column: pd.Series) -> pa.Array:
    codes, values = pd.factorize(column)
    spelt = pa.array(map(id_text, values.tolist()), pa.large_string())
    return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), spelt)


def _as_arrow(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = pd.Series(column.cat.categories).reindex(column.cat.codes)
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    try:
        values = pa.array(column, from_pandas=True)
    except pa.ArrowException, OverflowError:
        return pa.array(column.astype("string"))  # a mix of types
    if pa.types.is_timestamp(values.type):
        return values.cast(pa.timestamp(values.type.unit))  # in UTC
    # Such as the intervals of `pd.cut`.
    is_object = isinstance(values.type, pa.BaseExtensionType)
    return pa.array(column.astype("string")) if is_object else values


@dataclass
class Ids:
    """The user's own form of each id, by its text."""

    own: dict[str, object] = field(default_factory=dict)

    def learn(self, column: pd.Series) -> None:
        """Note a column's ids. The first form of an id wins."""
        for value in column.dropna().unique().tolist():
            whole = isinstance(value, float) and value.is_integer()
            self.own.setdefault(id_text(value), int(value) if whole else value)

    def restored(self, texts: pd.Series) -> pd.Series:
        """Return ids in their own form. One that no frame held stays text."""
        if not self.own:
            return texts
        codes, distinct = pd.factorize(texts)
        own = pd.Series([self.own.get(text, text) for text in distinct])
        return own.take(codes).set_axis(texts.index)
