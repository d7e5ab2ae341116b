"""Hold-out designs, and what a hold-out asks, as plain values."""

import numpy as np

from blending.validation.estimate import Estimator, ValidationQueries
from blending.validation.result import Validation

DESIGNS = {
    "random": {"kind": "random", "items": 2},
    "share": {"kind": "random", "share": 0.3},
    "last": {"kind": "last", "items": 1},
    "window": {"kind": "window", "days": 7},
    "cut": {"kind": "cut", "items": 1},
}


def pairs(matrix, users):
    rows, items = matrix.nonzero()
    return set(zip(users[rows].tolist(), items.tolist(), strict=True))


def asked(holdout):
    """Each query's history and answers, by user."""
    queries = holdout.queries.histories
    return {
        int(user): (
            queries.take([row]).events.item.tolist(),
            holdout.answers[[row]].indices.tolist(),
        )
        for row, user in enumerate(queries.users)
    }


def estimate(metric, numerators, target_lengths, active=1.0):
    size = len(numerators)
    judged = ValidationQueries(
        users=np.arange(size),
        holdouts=np.zeros(size),
        lengths=1 + np.arange(size) % 2,
        as_targets=1 + np.arange(size) % 2,
        fitness=np.ones(size),
        unreachable=np.zeros(size),
        active_shares=np.full(size, active),
        denominators=np.ones(size),
    )
    estimator = Estimator(metric, judged, target_lengths, matched=True, drifts=False)
    everyone = np.ones(size, bool)
    scores = dict.fromkeys(("numerators", "corrected", "fused", "lists"), numerators)
    own = Validation(queries=judged, ceilings=1.0 * everyone, singles={"a": numerators}, **scores)
    return estimator.estimate(own, everyone, len(target_lengths))
