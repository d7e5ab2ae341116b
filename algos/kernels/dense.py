"""The dense kernel: the top k of each row of `left @ vectors.T`, or given entries of it."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from algos.candidates import Candidates, PairScores
from algos.kernels import Rows, kernel, rows_of, unsigned, vector_kernel
from algos.kernels.selection import select, unpack
from algos.parallel import blocks

_CELLS_AT_ONCE = 4_000_000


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
        vectors = self.vectors * scale[:, None]
        parts = []
        for block in blocks(n_queries, max(_CELLS_AT_ONCE // max(width, 1), 16)):
            scores = (self.left[block] @ vectors.T).astype(np.float32, copy=False)
            indptr, keys = _top(
                scores, unsigned(self.items), rows_of(skipped[block]), max(min(k, width), 1)
            )
            parts.append(Candidates(indptr, *unpack(keys)))
        found = Candidates.stack(parts)
        # BLAS's last digit depends on a row's place in its block, and `pairs` does not.
        exact = self.pairs(found).total
        return found.rescored(exact if prior is None else exact * prior[found.items])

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
    scores: np.ndarray, items: np.ndarray, skip: Rows, k: int
) -> tuple[np.ndarray, np.ndarray]:
    skip_starts, skip_columns, _ = skip
    buffer = np.empty(3 * k, np.uint64)
    keys = np.empty(len(scores) * k, np.uint64)
    indptr = np.zeros(len(scores) + 1, np.int64)
    for query in range(len(scores)):
        for position in range(skip_starts[query], skip_starts[query + 1]):
            scores[query, skip_columns[position]] = 0
        found = select(items, scores[query], k, buffer, keys[indptr[query] :])
        indptr[query + 1] = indptr[query] + found
    return indptr, keys[: indptr[len(scores)]]


@vector_kernel
def dot(first: np.ndarray, second: np.ndarray) -> np.float32:
    """Return the dot product of two float32 vectors."""
    total = np.float32(0)
    for position in range(len(first)):
        total += first[position] * second[position]
    return total


@vector_kernel
def _dots(
    left: np.ndarray, vectors: np.ndarray, indptr: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    out = np.zeros(len(rows), np.float32)
    for query in range(len(left)):
        for slot in range(indptr[query], indptr[query + 1]):
            if rows[slot] >= 0:
                out[slot] = dot(left[query], vectors[rows[slot]])
    return out


@vector_kernel
def _multiply(matrix: Rows, dense: np.ndarray) -> np.ndarray:
    starts, columns, values = matrix
    out = np.zeros((len(starts) - 1, dense.shape[1]), np.float32)
    for row in range(len(out)):
        target = out[row]
        for position in range(starts[row], starts[row + 1]):
            value, source = values[position], dense[columns[position]]
            for column in range(len(target)):
                target[column] += value * source[column]
    return out


def multiply(matrix: csr_array, dense: np.ndarray) -> np.ndarray:
    """Return `matrix @ dense` in float32; unlike SciPy's, it uses the CPU's widest vectors."""
    return _multiply(rows_of(matrix), np.ascontiguousarray(dense, dtype=np.float32))
