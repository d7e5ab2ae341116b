"""Reciprocal-rank fusion: one list from many, by position alone."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import vstack

from algos.data.candidates import Candidates
from algos.data.matrices import summed
from algos.kernels.sparse import SparseProduct

RANK_OFFSET = 10


def reciprocal_ranks(candidates: Candidates) -> Candidates:
    """Score each entry 1 / (10 + its rank from 1), or 0 if its own score is not positive.

    Equal scores share a rank.
    """
    scores = 1 / (candidates.ranks() + np.float32(RANK_OFFSET + 1))
    return candidates.rescored(scores * (candidates.scores > 0))


def fused(lists: Sequence[Candidates], weights: Sequence[float], n_items: int) -> SparseProduct:
    """Return a scorer for the weighted sum of the lists' scores."""
    n_queries = len(lists[0])
    right = vstack([each.as_sparse(n_items) for each in lists], "csr")
    rows = np.arange(right.shape[0])
    left = summed(rows % n_queries, rows, np.repeat(weights, n_queries), (n_queries, len(rows)))
    return SparseProduct(left, right)


def mixture_weights(
    evidence: np.ndarray, totals: np.ndarray, sample_weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Treat the answers as drawn from a mixture of lists, and fit the mixture by EM.

    `evidence` is lists x answers, the reciprocal rank of each answer in each list; `totals` is
    each list's sum of reciprocal ranks over all its entries; `sample_weight` is by answer.
    Return each list's share of the answers, and its weight for `fused`, the largest being 1.
    """
    found = evidence.any(axis=0)
    totals = totals + 1e-3 * totals.max(initial=0) + 1e-9
    likelihoods, sample_weight = evidence[:, found] / totals[:, None], sample_weight[found]
    shares = np.full(len(totals), 1 / len(totals))
    for _ in range(30):
        # One imagined answer for every list keeps a small sample from silencing any.
        credit = shares * (likelihoods @ (sample_weight / (shares @ likelihoods))) + 1
        shares = credit / credit.sum()
    weights = shares / totals
    return shares, weights / weights.max()
