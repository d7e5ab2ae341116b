"""Number ids in the order of a fixed hash, so that neither value nor position decides a tie."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from contest.errors import ContestError
from submissions.tables.arrow import concat, is_empty, positions, take, to_bytes
from submissions.tables.table import Column
from submissions.tables.text import shown

_IDS_PER_BLOCK = 2_000


def scramble(numbers: np.ndarray) -> np.ndarray:
    """Return SplitMix64's output for each number (Steele, Lea and Flood, 2014)."""
    mixed = numbers.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))


def fixed_hash(ids: pa.Array) -> np.ndarray:
    """Return a uint64 for each id, from the sum of a random number per (position, byte)."""
    hashes = np.zeros(len(ids), np.uint64)
    for start in range(0, len(ids), _IDS_PER_BLOCK):
        ends, data = to_bytes(ids[start : start + _IDS_PER_BLOCK])
        place = np.arange(len(data)) - np.repeat(ends[:-1], np.diff(ends))
        sums = np.append(np.uint64(0), np.cumsum(scramble(place * 256 + data)))
        hashes[start : start + _IDS_PER_BLOCK] = np.diff(sums[ends])
    return scramble(hashes)


def numbered(ids: Iterable[pa.Array], without: pa.Array | None = None) -> pa.Array:
    """Return the distinct ids that are neither empty nor in `without`, in hash order."""
    if without is not None:
        ids = [take(part, positions(part, without) < 0) for part in ids]
    distinct = pa.chunked_array([concat([]), *ids]).unique()
    distinct = take(distinct, ~is_empty(distinct))
    return take(distinct, np.argsort(fixed_hash(distinct)))


def require_overlap(path: str, noun: str, column: Column, known: pa.Array) -> None:
    """Refuse a table none of whose ids is in the interactions: they are spelt another way."""
    # A few of its ids nearly always settle it, which saves hashing millions.
    tries = (positions(known, ids).max() >= 0 for ids in (column.values[:1_000], column.values))
    if len(column) and len(known) and not any(tries):
        raise ContestError(
            f"{path}: shares no {noun} with the interactions. It has {shown(column[0])}, and they "
            f"have {shown(known[0])}. Check the column, and that both spell ids alike (leading "
            "zeros, letter case, a trailing .0)."
        )
