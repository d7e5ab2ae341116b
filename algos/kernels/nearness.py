"""How near a candidate lies to the single items of a history, in a space of unit vectors."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from algos.data.candidates import Candidates, PairScores
from algos.kernels import Rows, rows_of, vector_kernel
from algos.kernels.dense import DenseProduct, fetch_row, multiply, positions_among
from algos.kernels.product import LANES, set_product

_AT_ONCE = 8


@dataclass(frozen=True)
class Nearness:
    """Scores the sum of weight * max(cosine, 0) ** 4 over a history's items.

    A history with several tastes has a mean that is near none of them; this sees each.
    `history` is queries x len(items), and `directions` has a unit row for each of `items`.
    """

    history: csr_array
    directions: np.ndarray
    items: np.ndarray
    scale: np.ndarray | None = None  # multiplies each item's total

    def top(
        self, k: int, skip: csr_array | None = None, prior: np.ndarray | None = None
    ) -> Candidates:
        """Return the k items nearest to the history's mean, with this scorer's scores."""
        mean = DenseProduct(multiply(self.history, self.directions), self.directions, self.items)
        found = mean.top(k, skip, prior)
        scores = self.pairs(found).total
        return found.rescored(scores if prior is None else scores * prior[found.items])

    def pairs(self, wanted: Candidates) -> PairScores:
        """Also give the largest cosine, and how many are above a half."""
        out = np.zeros((3, len(wanted.items)), np.float32)
        rows = positions_among(self.items, wanted.items)
        _nearness(rows_of(self.history), self.directions, wanted.indptr, rows, out)
        if self.scale is not None:
            out[0] *= self.scale[wanted.items]
        return PairScores(*out)


@vector_kernel
def _nearness(
    history: Rows, directions: np.ndarray, indptr: np.ndarray, rows: np.ndarray, out: np.ndarray
) -> None:
    starts, columns, weights = history
    own, own_weights = (
        np.zeros((directions.shape[1], LANES), np.float32),
        np.zeros(LANES, np.float32),
    )
    cosines, known = np.empty((_AT_ONCE, LANES), np.float32), np.empty(_AT_ONCE, np.int32)
    for query in range(len(indptr) - 1):
        if indptr[query] == indptr[query + 1]:
            continue
        for first in range(np.int64(starts[query]), np.int64(starts[query + 1]), LANES):
            n_own = min(LANES, int(np.int64(starts[query + 1])) - first)
            for lane in range(n_own):
                own_weights[lane], item = weights[first + lane], columns[first + lane]
                for axis in range(len(own)):
                    own[axis, lane] = directions[item, axis]
            for top in range(indptr[query], indptr[query + 1], _AT_ONCE):
                n_rows = min(_AT_ONCE, indptr[query + 1] - top)
                for row in range(n_rows):
                    known[row] = max(rows[top + row], 0)
                    fetch_row(directions, rows[min(top + row + _AT_ONCE, len(rows) - 1)])
                set_product(directions, known[:n_rows], own, cosines)
                for row in range(n_rows):
                    if rows[top + row] < 0:
                        continue
                    total, largest, close = np.float32(0), np.int32(0), np.int32(0)
                    for lane in range(LANES):
                        cosine = cosines[row, lane]
                        cosine = cosine if (cosine > 0) & (lane < n_own) else np.float32(0)
                        total += own_weights[lane] * (cosine * cosine) * (cosine * cosine)
                        # A maximum of integers becomes vector instructions; one of floats does not.
                        largest = max(largest, np.float32(cosine).view(np.int32))
                        close = np.int32(close + np.int32(cosine > np.float32(0.5)))
                    out[0, top + row] += total
                    out[1, top + row] = max(out[1, top + row], np.int32(largest).view(np.float32))
                    out[2, top + row] += close
