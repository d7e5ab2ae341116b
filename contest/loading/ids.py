"""Number ids in the order of a fixed hash, so that neither value nor position decides a tie."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from contest.errors import ContestError
from submissions.arrow import concat, is_empty, positions, take, to_bytes
from submissions.table import Column
from submissions.text import shown

_IDS_PER_BLOCK = 20_000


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
    distinct = pa.chunked_array([concat([]), *ids]).unique()
    kept = ~is_empty(distinct)
    if without is not None:
        kept &= positions(distinct, without) < 0
    distinct = take(distinct, kept)
    return take(distinct, np.argsort(fixed_hash(distinct)))


def require_overlap(path: str, noun: str, column: Column, known: pa.Array) -> None:
    """Refuse a table none of whose ids is in the interactions: they are spelt another way."""
    if len(column) and len(known) and not (positions(known, column.values) >= 0).any():
        raise ContestError(
            f"{path}: shares no {noun} with the interactions. It has {shown(column[0])}, and they "
            f"have {shown(known[0])}. Check the column, and that both spell ids alike (leading "
            "zeros, letter case, a trailing .0)."
        )
