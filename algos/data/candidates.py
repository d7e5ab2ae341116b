"""Scored candidate lists for a block of queries, and the ways to order and cut them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from algos.kernels import kernel

NO_ITEM = -1


class PairScores(NamedTuple):
    """For each pair: the sum of its contributions and, where known, their maximum and count."""

    total: np.ndarray
    largest: np.ndarray | None = None
    contributions: np.ndarray | None = None


def starts_of(lengths: np.ndarray) -> np.ndarray:
    """Return the int64 offsets at which runs of these lengths start, and their end."""
    return np.concatenate(([0], np.cumsum(lengths, dtype=np.int64)))


def spans(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return range(start, start + length) for each run, joined."""
    offsets = starts_of(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


@dataclass(frozen=True)
class Candidates:
    """Query q holds items[indptr[q]:indptr[q + 1]], without repeats. A list may be empty."""

    indptr: np.ndarray  # int64
    items: np.ndarray  # int32
    scores: np.ndarray  # float32

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @classmethod
    def from_sparse(cls, matrix: csr_array) -> Candidates:
        """Read each row's stored entries as a list."""
        return cls(
            matrix.indptr.astype(np.int64),
            matrix.indices.astype(np.int32, copy=False),
            matrix.data.astype(np.float32, copy=False),
        )

    @classmethod
    def from_padded(cls, table: np.ndarray) -> Candidates:
        """Read queries x k items that NO_ITEM pads. The scores are 0."""
        listed = table != NO_ITEM
        items = table[listed].astype(np.int32, copy=False)
        return cls(starts_of(listed.sum(axis=1)), items, np.zeros(len(items), np.float32))

    @classmethod
    def stack(cls, parts: Sequence[Candidates]) -> Candidates:
        """Join one or more blocks of queries."""
        return cls(
            starts_of(np.concatenate([part.lengths for part in parts])),
            np.concatenate([part.items for part in parts]),
            np.concatenate([part.scores for part in parts]),
        )

    @cached_property
    def lengths(self) -> np.ndarray:
        """The length of each list."""
        return np.diff(self.indptr)

    @cached_property
    def queries(self) -> np.ndarray:
        """The query of each entry."""
        return self.spread(np.arange(len(self), dtype=np.int32))

    @cached_property
    def places(self) -> np.ndarray:
        """The position of each entry in its list, from 0."""
        return np.arange(len(self.items)) - self.spread(self.indptr[:-1])

    def spread(self, per_query: np.ndarray) -> np.ndarray:
        """Repeat each query's value for each of its entries."""
        return np.repeat(per_query, self.lengths)

    def reduce(self, operation: np.ufunc, values: np.ndarray, empty: float = 0) -> np.ndarray:
        """Combine each list's values with a ufunc such as np.maximum."""
        filled = self.lengths > 0
        reduced = np.full(len(self), empty, values.dtype)
        reduced[filled] = operation.reduceat(values, self.indptr[:-1][filled])
        return reduced

    def centred(self, values: np.ndarray) -> np.ndarray:
        """Return each entry's value less its list's mean."""
        return values - self.spread(self.reduce(np.add, values) / np.maximum(self.lengths, 1))

    def rescored(self, scores: np.ndarray) -> Candidates:
        """Return the same lists with other scores."""
        return Candidates(self.indptr, self.items, scores.astype(np.float32, copy=False))

    def take(self, entries: np.ndarray) -> Candidates:
        """Keep the entries that a mask selects, or that positions grouped by query name."""
        lengths = np.bincount(self.queries[entries], minlength=len(self))
        return Candidates(starts_of(lengths), self.items[entries], self.scores[entries])

    def of_queries(self, run: slice) -> Candidates:
        """Return the lists from `run.start` up to `run.stop`."""
        indptr = self.indptr[run.start : run.stop + 1]
        entries = slice(indptr[0], indptr[-1])
        return Candidates(indptr - indptr[0], self.items[entries], self.scores[entries])

    def order(self, k: int | None = None) -> np.ndarray:
        """Return the positions of each list's k best entries, best first.

        The lower item wins a tie.
        """
        keys = _sort_keys(self.items, self.scores)
        width = int(self.lengths.max(initial=0))
        return _order(self.indptr, keys, width if k is None else k)

    def best(self, k: int | None = None) -> Candidates:
        """Return each list's k best entries, best first; the lower item wins a tie."""
        return self.take(self.order(k))

    def ranks(self) -> np.ndarray:
        """Return how many entries of its list score higher than each one, so ties share a rank."""
        return _ranks(self.indptr, self.scores)

    def shares(self) -> np.ndarray:
        """Return each score, clipped at 0, as a share of its list's best."""
        return _shares(self.indptr, self.scores)

    def among(self, matrix: csr_array) -> np.ndarray:
        """Return whether each entry is stored in its query's row of `matrix`."""
        starts, columns = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32)
        return _among(self.indptr, self.items, starts, columns, matrix.shape[1])

    def padded(self, values: np.ndarray, k: int, fill: float) -> np.ndarray:
        """Lay one value per entry out as queries x k. No list may be longer than k."""
        table = np.full((len(self), k), fill, values.dtype)
        table[self.queries, self.places] = values
        return table

    def as_sparse(self, n_items: int) -> csr_array:
        """Return a queries x items matrix of the scores. It shares this object's arrays."""
        parts = (self.scores, self.items, self.indptr.astype(np.int32))
        return csr_array(parts, shape=(len(self), n_items))


# Up to this length, counting the better entries with vector instructions beats sorting.
_COUNTABLE = 400


@kernel
def _sort_keys(items: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return int64 keys that are larger for better entries."""
    bits = (scores + np.float32(0)).view(np.int32)  # adding 0 turns -0.0 into 0.0
    keys = np.empty(len(items), np.int64)
    for entry in range(len(items)):
        value = np.int64(bits[entry])
        if value < 0:
            value ^= 0x7FFFFFFF
        keys[entry] = (value << 32) - items[entry]
    return keys


@kernel
def _count_higher(values: np.ndarray, higher: np.ndarray) -> None:
    """Set higher[i] to the number of values above values[i]."""
    length = len(values)
    if length <= _COUNTABLE:
        for position in range(length):
            higher[position] = 0
        for other in values:
            for position in range(length):
                higher[position] += np.int32(other > values[position])
        return
    order = _merge_order(values)
    for place in range(length):
        tied = place > 0 and values[order[place]] == values[order[place - 1]]
        higher[order[place]] = higher[order[place - 1]] if tied else place


@kernel
def _merge_order(values: np.ndarray) -> np.ndarray:
    """Argsort, largest first. Numba's own takes many times longer to compile."""
    length = len(values)
    order, merged = np.empty(length, np.int64), np.empty(length, np.int64)
    for place in range(length):
        order[place] = place
    width = 1
    while width < length:
        for low in range(0, length, 2 * width):
            middle, high = min(low + width, length), min(low + 2 * width, length)
            first, second = low, middle
            for place in range(low, high):
                if second == high or (
                    first < middle and values[order[first]] >= values[order[second]]
                ):
                    merged[place] = order[first]
                    first += 1
                else:
                    merged[place] = order[second]
                    second += 1
        order, merged = merged, order
        width *= 2
    return order


@kernel
def _ranks(indptr: np.ndarray, values: np.ndarray) -> np.ndarray:
    ranks = np.empty(len(values), np.int32)
    for query in range(len(indptr) - 1):
        start, stop = indptr[query], indptr[query + 1]
        _count_higher(values[start:stop], ranks[start:stop])
    return ranks


@kernel
def _order(indptr: np.ndarray, keys: np.ndarray, k: int) -> np.ndarray:
    ranks = _ranks(indptr, keys)
    order, used = np.empty(len(keys), np.int64), 0
    for query in range(len(indptr) - 1):
        for entry in range(indptr[query], indptr[query + 1]):
            if ranks[entry] < k:
                order[used + ranks[entry]] = entry
        used += min(k, indptr[query + 1] - indptr[query])
    return order[:used]


@kernel
def _shares(indptr: np.ndarray, scores: np.ndarray) -> np.ndarray:
    shares = np.zeros(len(scores), np.float32)
    for query in range(len(indptr) - 1):
        own, out = scores[indptr[query] : indptr[query + 1]], shares[indptr[query] :]
        best = np.float32(0)
        for score in own:
            best = max(best, score)
        if best > 0:
            for position in range(len(own)):
                out[position] = max(own[position], np.float32(0)) / best
    return shares


@kernel
def _among(
    indptr: np.ndarray, items: np.ndarray, starts: np.ndarray, columns: np.ndarray, width: int
) -> np.ndarray:
    found, marked_for = np.empty(len(items), np.bool_), np.zeros(width, np.int32)
    for query in range(len(indptr) - 1):
        for position in range(starts[query], starts[query + 1]):
            marked_for[columns[position]] = query + 1
        for entry in range(indptr[query], indptr[query + 1]):
            found[entry] = marked_for[items[entry]] == query + 1
    return found
