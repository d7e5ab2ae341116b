"""Move between NumPy, Python text and Arrow through buffers.

Arrow's own conversions import pandas, which takes longer than scoring a submission does.
All text is `large_string` with no nulls: a missing value is empty.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pa.large_string()


def as_numpy(array: pa.Array) -> np.ndarray:
    """Return numbers or booleans with no nulls as a read-only array."""
    if array.type == pa.bool_():
        return as_numpy(array.cast(pa.uint8())).view(bool)
    return np.from_dlpack(array)


def as_arrow(values: np.ndarray) -> pa.Array:
    """Return a one-dimensional array of numbers or booleans as an Arrow array."""
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values
    buffers = [None, pa.py_buffer(np.ascontiguousarray(data))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def from_bytes(offsets: np.ndarray, data: bytes | np.ndarray) -> pa.Array:
    """Return the texts that lie between int64 `offsets` in UTF-8 `data`."""
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(TEXT, len(offsets) - 1, buffers)


def to_bytes(values: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Undo `from_bytes`."""
    if not len(values):
        return np.zeros(1, np.int64), np.zeros(0, np.uint8)
    values = values.cast(TEXT)
    _, offsets, data = values.buffers()
    ends = np.frombuffer(offsets, np.int64)[values.offset : values.offset + len(values) + 1]
    return ends - ends[0], np.frombuffer(data or b"", np.uint8)[ends[0] : ends[-1]]


def texts(values: Iterable[str]) -> pa.Array:
    """Return Python strings as an Arrow array."""
    encoded = [value.encode() for value in values]
    return from_bytes(np.cumsum([0, *map(len, encoded)], dtype=np.int64), b"".join(encoded))


def text(value: str) -> pa.Scalar:
    """Return a Python string as an Arrow scalar."""
    return texts([value])[0]


def concat(arrays: Iterable[pa.Array]) -> pa.Array:
    """Join any number of text arrays end to end."""
    return pa.concat_arrays([texts([]), *(array.cast(TEXT) for array in arrays)])


def take(values: pa.Array, rows: np.ndarray) -> pa.Array:
    """Return the values that a mask or an array of positions selects."""
    return values.filter(as_arrow(rows)) if rows.dtype == bool else values.take(as_arrow(rows))


def positions(values: pa.Array, among: pa.Array) -> np.ndarray:
    """Return where each value first occurs in `among`, as int32; -1 where it does not."""
    found = pc.index_in(values.cast(TEXT), value_set=among.cast(TEXT))
    return as_numpy(pc.coalesce(found, as_arrow(np.array([-1], np.int32))[0]))


def matches(values: pa.Array, pattern: str) -> np.ndarray:
    """Return which values hold a match of the regular expression."""
    return as_numpy(pc.match_substring_regex(values, pattern))


def is_empty(values: pa.Array) -> np.ndarray:
    """Return which values are empty."""
    return as_numpy(pc.binary_length(values)) == 0


def holds(values: pa.Array, characters: str) -> bool:
    """Return whether any value holds one of these ASCII characters."""
    data = to_bytes(values)[1].tobytes()
    return any(character in data for character in characters.encode())


def list_lengths(lists: pa.Array) -> np.ndarray:
    """Return the length of each list; a missing one is empty."""
    lengths = pc.list_value_length(lists).cast(pa.int64())
    return as_numpy(pc.coalesce(lengths, as_arrow(np.zeros(1, np.int64))[0]))


def as_floats(values: pa.Array) -> np.ndarray:
    """Return numbers of any type as float64, with NaN for a missing one."""
    return as_numpy(
        pc.coalesce(values.cast(pa.float64(), safe=False), as_arrow(np.full(1, np.nan))[0])
    )


def flatten(lists: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Return the row that each element of a list array comes from, and the elements."""
    return np.repeat(np.arange(len(lists), dtype=np.int32), list_lengths(lists)), lists.flatten()


def glue(parts: Sequence[pa.Array | str], separator: str = "") -> pa.Array:
    """Join arrays and fixed strings, row by row."""
    columns = (text(part) if isinstance(part, str) else part.cast(TEXT) for part in parts)
    return pc.binary_join_element_wise(*columns, text(separator))


def folded(values: pa.Array) -> pa.Array:
    """Return labels in one spelling: lower case, with accents and letter widths normalised."""
    return pc.utf8_lower(pc.utf8_normalize(values, "NFKC"))
