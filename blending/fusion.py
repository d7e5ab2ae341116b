"""Reciprocal-rank fusion: one list from many, by position alone."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import vstack

from algos.candidates import Candidates
from algos.kernels.sparse import SparseProduct
from algos.matrices import summed

RANK_OFFSET = 10


def reciprocal_ranks(candidates: Candidates) -> Candidates:
    """Score each entry 1 / (10 + its rank from 1), or 0 if its own score is not positive.

    Equal scores share a rank.
    """
    worth = 1 / (candidates.ranks() + np.float32(RANK_OFFSET + 1))
    return candidates.rescored(worth * (candidates.scores > 0))


def fused(lists: Sequence[Candidates], weights: Sequence[float], n_items: int) -> SparseProduct:
    """Return a scorer for the weighted sum of the lists' reciprocal ranks."""
    n_queries = len(lists[0])
    right = vstack([reciprocal_ranks(each).as_sparse(n_items) for each in lists], "csr")
    rows = np.arange(right.shape[0])
    left = summed(rows % n_queries, rows, np.repeat(weights, n_queries), (n_queries, len(rows)))
    return SparseProduct(left, right)
