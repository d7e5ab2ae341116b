"""The dense kernel: the top k of each row of `left @ vectors.T`, or given entries of it."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from algos.data.candidates import Candidates, PairScores
from algos.kernels import Rows, kernel, rows_of, unsigned, vector_kernel
from algos.kernels.instructions import prefetch
from algos.kernels.product import in_lanes, set_product
from algos.kernels.selection import key_of, move_best_to_front, unpack
from algos.parallel import blocks

_QUERIES_AT_ONCE = 224
_ITEMS_AT_ONCE = 16


@dataclass(frozen=True)
class DenseProduct:
    """Scores `left @ vectors.T`: queries x K and, for the ascending `items`, their K-vectors.

    Other items score 0, so that a model need not spend time on those it knows nothing about.
    """

    left: np.ndarray
    vectors: np.ndarray
    items: np.ndarray
    scale: np.ndarray | None = None  # multiplies each item's scores

    def top(
        self, k: int, skip: csr_array | None = None, prior: np.ndarray | None = None
    ) -> Candidates:
        """Return each query's k best positive scores, as `SparseProduct.top` does."""
        n_queries, width = len(self.left), len(self.items)
        skipped = csr_array((n_queries, width)) if skip is None else skip[:, self.items]
        scale = np.ones(width, np.float32)
        for factor in (self.scale, prior):
            if factor is not None:
                scale *= factor[self.items]
        vectors, parts = np.ascontiguousarray(self.vectors, np.float32), []
        for block in blocks(n_queries, _QUERIES_AT_ONCE):
            queries, skips = in_lanes(self.left[block].T), rows_of(skipped[block].T.tocsr())
            size, depth = block.stop - block.start, max(min(k, width), 1)
            indptr, keys = _top(vectors, unsigned(self.items), scale, queries, size, skips, depth)
            parts.append(Candidates(indptr, *unpack(keys)))
        return Candidates.stack(parts)

    def pairs(self, wanted: Candidates) -> PairScores:
        """Score the given items of each query."""
        rows = positions_among(self.items, wanted.items)
        scores = _dots(self.left, self.vectors, wanted.indptr, rows)
        return PairScores(scores if self.scale is None else scores * self.scale[wanted.items])


def positions_among(members: np.ndarray, items: np.ndarray) -> np.ndarray:
    """Return each item's position in `members`, or -1."""
    places = np.full(max(members.max(initial=0), items.max(initial=0)) + 1, -1, np.int32)
    places[members] = np.arange(len(members))
    return places[items]


@kernel
def _top(
    vectors: np.ndarray,
    items: np.ndarray,
    scale: np.ndarray,
    queries: np.ndarray,
    n_queries: int,
    skip: Rows,
    k: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Pass the items by all queries once. `queries` is K x lanes, and `skip` items x queries."""
    skip_starts, skip_queries, _ = skip
    n_lanes = queries.shape[1]
    scores, rows = (
        np.empty((_ITEMS_AT_ONCE, n_lanes), np.float32),
        np.empty(_ITEMS_AT_ONCE, np.int32),
    )
    bits, floors = scores.view(np.int32), np.ones(n_lanes, np.int32)
    best, held = np.empty((n_queries, 2 * k), np.uint64), np.zeros(n_queries, np.int64)
    reaches = np.empty(n_lanes, np.uint8)
    eight_at_once = reaches.view(np.uint64)
    for first in range(0, len(items), _ITEMS_AT_ONCE):
        n_rows = min(_ITEMS_AT_ONCE, len(items) - first)
        for row in range(n_rows):
            rows[row] = first + row
        set_product(vectors, rows[:n_rows], queries, scores)
        for row in range(n_rows):
            factor = scale[first + row]
            for position in range(skip_starts[first + row], skip_starts[first + row + 1]):
                scores[row, skip_queries[position]] = 0
            for query in range(n_lanes):
                scores[row, query] *= factor
            for query in range(n_lanes):
                reaches[query] = bits[row, query] >= floors[query]
            for eight in range(len(eight_at_once)):
                if not eight_at_once[eight]:
                    continue
                for query in range(8 * eight, min(8 * eight + 8, n_queries)):
                    best[query, held[query]] = key_of(bits[row, query], items[first + row])
                    held[query] += reaches[query]
                    if held[query] == 2 * k:
                        floors[query], held[query] = move_best_to_front(best[query], 2 * k, k), k
    keys, indptr = np.empty(n_queries * k, np.uint64), np.zeros(n_queries + 1, np.int64)
    for query in range(n_queries):
        if held[query] > k:
            move_best_to_front(best[query], held[query], k)
        indptr[query + 1] = indptr[query] + min(held[query], k)
        for place in range(min(held[query], k)):
            keys[indptr[query] + place] = best[query, place]
    return indptr, keys[: indptr[n_queries]]


@kernel
def fetch_row(vectors: np.ndarray, row: int) -> None:
    """Start loading a row that will soon be needed."""
    for column in range(0, vectors.shape[1], 16):
        prefetch(vectors, row * vectors.shape[1] + column)


@vector_kernel
def _dots(
    left: np.ndarray, vectors: np.ndarray, indptr: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    out = np.zeros(len(rows), np.float32)
    for query in range(len(left)):
        for slot in range(indptr[query], indptr[query + 1]):
            fetch_row(vectors, rows[min(slot + 3, len(rows) - 1)])
            if rows[slot] >= 0:
                row, total = np.uint32(rows[slot]), np.float32(0)
                for column in range(left.shape[1]):
                    total += left[query, column] * vectors[row, column]
                out[slot] = total
    return out


@vector_kernel
def _multiply(matrix: Rows, dense: np.ndarray) -> np.ndarray:
    starts, columns, values = matrix
    out = np.zeros((len(starts) - 1, dense.shape[1]), np.float32)
    for row in range(len(out)):
        for position in range(starts[row], starts[row + 1]):
            fetch_row(dense, columns[min(position + 6, len(columns) - 1)])
            value, source = values[position], columns[position]
            for column in range(dense.shape[1]):
                out[row, column] += value * dense[source, column]
    return out


def multiply(matrix: csr_array, dense: np.ndarray) -> np.ndarray:
    """Return `matrix @ dense` in float32; unlike SciPy's, it uses the CPU's widest vectors."""
    return _multiply(rows_of(matrix), np.ascontiguousarray(dense, dtype=np.float32))
