"""Fuse predicted ratings, which come as entries x rows with NaN where an entry has none."""

import numpy as np
from scipy.optimize import nnls

from blending.ensemble.votes import MemberWeights, weighted_sum

# Two entries' mean squared difference as a share of the predictions' variance.
_COPY, _INDEPENDENT = 0.01, 0.05
_PRIOR_ROWS = 30
_TINY = 1e-12


def rating_standing(values: np.ndarray) -> MemberWeights:
    """Weigh each entry by its nearness to the independent ones; near-copies share one weight."""
    distances = np.array([[_distance(one, other) for other in values] for one in values])
    distances = np.nan_to_num(distances / (np.nanvar(values) + _TINY), nan=1)
    likeness = np.clip((_INDEPENDENT - distances) / (_INDEPENDENT - _COPY), 0, 1)
    shares = 1 / likeness.sum(axis=1)
    say = (1 - likeness) * shares
    weights = shares * (say.sum(axis=1) + _TINY) / ((say * distances).sum(axis=1) + _TINY)
    return MemberWeights(likeness, weights / weights.sum())


def _distance(one: np.ndarray, other: np.ndarray) -> float:
    gaps = (one - other)[~np.isnan(one - other)]
    return float(np.mean(gaps**2)) if len(gaps) else np.nan


def weighted_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each row's mean over the entries that predict it."""
    return weighted_sum(weights, np.nan_to_num(values)) / weighted_sum(weights, ~np.isnan(values))


def learn_weights(
    values: np.ndarray, actual: np.ndarray, prior: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return least-squares weights, none negative, and an offset. `values` has no gap.

    A ridge draws the weights towards `prior`, as hard as a few rows of evidence would.
    """
    centres = values.mean(axis=1)
    pull = np.sqrt(_PRIOR_ROWS * np.var(values - weighted_sum(prior, values)) + actual.var())
    table = np.vstack([values.T - centres, pull * np.eye(len(prior))])
    weights = nnls(table, np.append(actual - actual.mean(), pull * prior))[0]
    return weights, float(actual.mean() - weights @ centres)
