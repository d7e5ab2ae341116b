"""How near a candidate lies to the single items of a history, in a space of unit vectors."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from algos.candidates import Candidates, PairScores
from algos.kernels import Rows, rows_of, vector_kernel
from algos.kernels.dense import DenseProduct, dot, multiply, positions_among


@dataclass(frozen=True)
class Nearness:
    """Scores the sum of weight * max(cosine, 0) ** 4 over a history's items.

    A history with several tastes has a mean that is near none of them; this sees each.
    `history` is queries x len(items), and `directions` has a unit row for each of `items`.
    """

    history: csr_array
    directions: np.ndarray
    items: np.ndarray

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
        return PairScores(*out)


@vector_kernel
def _nearness(
    history: Rows, directions: np.ndarray, indptr: np.ndarray, rows: np.ndarray, out: np.ndarray
) -> None:
    starts, columns, weights = history
    for query in range(len(indptr) - 1):
        for slot in range(indptr[query], indptr[query + 1]):
            if rows[slot] < 0:
                continue
            for entry in range(starts[query], starts[query + 1]):
                cosine = max(dot(directions[rows[slot]], directions[columns[entry]]), np.float32(0))
                out[0, slot] += weights[entry] * (cosine * cosine) * (cosine * cosine)
                out[1, slot] = max(out[1, slot], cosine)
                out[2, slot] += cosine > 0.5
