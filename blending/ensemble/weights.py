"""Search for the weights of a vote among lists, on queries whose answers are known."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.sparse import csr_array

from blending.ensemble.votes import Member, Pool
from submissions.evaluation.metrics import Metric

_LEVELS = (1, 0.5, 2, 0.25, 4, 0)  # nearest to an even vote first, which wins a tie
_SWEEPS, _FOLDS = 2, 5


def learn_vote(
    members: Sequence[Member],
    answers: csr_array,
    n_answers: np.ndarray,
    sample_weight: np.ndarray,
    users: np.ndarray,
    metric: Metric,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights, and each query's numerator under weights from other users alone.

    `answers` need hold only those that some member lists.
    """
    pool = Pool.of(members, np.arange(len(users)), metric.k)

    @cache
    def numerators(weights: tuple[float, ...]) -> np.ndarray:
        best = pool.weighted(np.array(weights, np.float32)).lists.best(metric.k)
        return metric.per_user(best.padded(best.among(answers), metric.k, False), n_answers)[0]

    def searched(among: np.ndarray) -> tuple[float, ...]:
        weights, counts = (1.0,) * len(members), sample_weight * among
        for at in [*range(len(members))] * _SWEEPS:
            tried = [(*weights[:at], level, *weights[at + 1 :]) for level in _LEVELS]
            weights = max([weights, *filter(any, tried)], key=lambda own: counts @ numerators(own))
        return weights

    folds = np.unique(users, return_inverse=True)[1] % _FOLDS
    validated = sum(numerators(searched(folds != n)) * (folds == n) for n in range(_FOLDS))
    weights = np.array(searched(folds >= 0))
    return weights / weights.sum(), np.asarray(validated)
