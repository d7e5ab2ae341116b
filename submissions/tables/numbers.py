"""Turn a column of text into numbers, taking the decimal mark from the whole column."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from submissions.tables.arrow import (
    as_arrow,
    as_floats,
    as_numpy,
    folded,
    matches,
    positions,
    take,
    text,
    texts,
)
from submissions.tables.table import Table

_UNKNOWN = texts(["", "na", "n/a", "#n/a", "nan", "null", "none", "\\n", "-", "?"])
_SPELLINGS = (("\u2212", "-"), ("^true$", "1"), ("^false$", "0"), (r" ?\p{Sc} ?", ""))
_LARGEST = float(np.finfo(np.float32).max)


def is_unknown(values: pa.Array) -> np.ndarray:
    """Return which values are empty, or a usual word for that, such as `NA`."""
    return positions(pc.ascii_lower(values), _UNKNOWN) >= 0


def parse_numbers(
    table: Table,
    name: str,
    decimal: str | None = None,
    *,
    required: bool = False,
    dtype: type = np.float64,
) -> np.ndarray:
    """Return a column's finite numbers. Unknown ones are NaN, or errors if `required`."""
    if (numbers := typed_numbers(table, name)) is None:
        column = table[name]
        unknown = is_unknown(column.values)
        values = pc.if_else(as_arrow(unknown), text("0"), column.values)
        if decimal == "," or (numbers := plain_numbers(values)) is None:
            numbers = as_numpy(_respell(table, name, values, decimal).cast(pa.float64()))
        numbers = np.where(unknown, np.nan, numbers)[column.codes]
    if required:
        table.refuse(name, np.isnan(numbers), "is not a number. Fill it in, or remove the row.")
    table.refuse(
        name, np.abs(numbers) > _LARGEST, "is not a finite number of usable size. Mend it."
    )
    return numbers.astype(dtype)


def typed_numbers(table: Table, name: str) -> np.ndarray | None:
    """Return a column as float64, if its file gave it a type of numbers."""
    cells, kinds = table.typed(name), ("integer", "floating", "decimal", "boolean")
    is_numeric = cells is not None and any(getattr(pa.types, f"is_{k}")(cells.type) for k in kinds)
    return as_floats(cells) if is_numeric else None


def plain_numbers(values: pa.Array) -> np.ndarray | None:
    """Return the values as float64 if a program wrote them all as numbers, else None."""
    try:
        take(values, np.arange(min(len(values), 50))).cast(pa.float64())  # failing is slow
        return as_numpy(values.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def _respell(table: Table, name: str, values: pa.Array, decimal: str | None) -> pa.Array:
    codes = table[name].codes
    values = folded(values)
    for spelling, plain in _SPELLINGS:
        values = pc.replace_substring_regex(values, spelling, plain)
    values = pc.replace_substring_regex(values, "[ '\u2019](\\d{3})", r"\1")
    fits = {
        point: matches(
            values,
            rf"^[+-]?(([1-9]\d{{0,2}}([{group}]\d{{2,3}})*[{group}]\d{{3}}|\d+)([{point}]\d*)?"
            rf"|[{point}]\d+)([eE][+-]?\d+)?$",
        )
        for point, group in (".,", ",.")
    }
    table.refuse(name, ~(fits["."] | fits[","])[codes], "is not a number. Write digits only.")
    if decimal is None:
        if fits["."].all() and fits[","].all():
            table.refuse(
                name,
                matches(values, ",")[codes],
                'may have a decimal comma or a thousands mark. Set decimal = "," or "." for this '
                "table in the config, or save the numbers without thousands marks.",
            )
        decimal = "," if fits[","].sum() > fits["."].sum() else "."
    table.refuse(
        name,
        ~fits[decimal][codes],
        f"does not have the column's decimal mark, {decimal!r}. Use one mark throughout.",
    )
    values = pc.replace_substring(values, "," if decimal == "." else ".", "")
    return pc.replace_substring(values, ",", ".")
