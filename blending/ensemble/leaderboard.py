"""Weight whole submissions by their leaderboard scores, shrunk towards their hold-out estimates.

The estimates are the prior, and the leaderboard is a noisy second look. Only differences between
scores count, so an estimate that is too high for every submission moves nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import softmax

from algos.data.candidates import NO_ITEM, Candidates, starts_of
from algos.parallel import blocks
from blending.retrieval.fusion import RANK_OFFSET, fused
from submissions.evaluation.metrics import Metric

# How far the hold-out may misjudge a difference, in standard deviations of one target's
# difference, and the prior chance of each. The scores themselves choose among them.
_MISJUDGED = {0.0: 0.6, 0.01: 0.1, 0.03: 0.1, 0.1: 0.1, 0.3: 0.1}
# A score's own noise, such as rounding, as a share of the variance of a usual difference.
_OWN_NOISE = 0.02
# An even fusion of two equally good lists with no item in common gains a quarter of this share.
_FUSION_GAIN = 0.1
_SMALLEST_WEIGHT = 0.02
_ROWS_PER_BLOCK = 20_000


@dataclass(frozen=True, kw_only=True)
class Feedback:
    """What is known of some submissions. Each array has one value for each."""

    estimates: np.ndarray
    judged: np.ndarray  # the hold-out queries behind the estimate
    holdouts: np.ndarray  # equal where estimates share their queries, and so their luck
    leaderboard: np.ndarray  # NaN where there is no score; at least two have one
    public: float  # how many targets the leaderboard scores
    variance: float  # of one target's score; for ratings, of one squared error


def expected_scores(evidence: Feedback, covariance: np.ndarray) -> np.ndarray:
    """Return posterior means, given the covariance of the submissions' scores on one target."""
    scored = np.flatnonzero(~np.isnan(evidence.leaderboard))
    each = np.eye(len(covariance))
    contrasts = each[scored[1:]] - each[scored[0]]
    surprise = contrasts @ np.nan_to_num(evidence.leaderboard - evidence.estimates)
    usual = np.diag(contrasts @ covariance @ contrasts.T).mean()
    noise = (covariance + (_OWN_NOISE * usual + 1e-9 * covariance.max()) * each) / evidence.public
    shared = evidence.holdouts[:, None] == evidence.holdouts
    luck = covariance * shared / np.sqrt(np.outer(evidence.judged, evidence.judged))
    moves, fits = [], []
    for size, chance in _MISJUDGED.items():
        prior = luck + size**2 * covariance
        spread = contrasts @ (prior + noise) @ contrasts.T
        scaled = np.linalg.solve(spread, surprise)
        moves.append(prior @ contrasts.T @ scaled)
        fits.append(np.log(chance) - (surprise @ scaled + np.linalg.slogdet(spread)[1]) / 2)
    return evidence.estimates + softmax(fits) @ np.array(moves)


def best_mix(scores: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Return the shares w that maximise w @ scores + w @ gains @ w / 2; the first wins a tie."""
    unit = np.ptp(scores) + gains.max() or 1.0
    scores, gains = (scores - scores.max()) / unit, gains / unit
    weights = minimize(
        lambda w: -w @ scores - w @ gains @ w / 2,
        np.eye(len(scores))[scores.argmax()],
        jac=lambda w: -scores - gains @ w,
        bounds=[(0, 1)] * len(scores),
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        method="SLSQP",
        tol=1e-10,
    ).x
    weights = np.round(weights, 3) * (weights >= min(_SMALLEST_WEIGHT, weights.max()))
    return weights / weights.sum()


def list_weights(evidence: Feedback, lists: Sequence[np.ndarray], metric: Metric) -> np.ndarray:
    """Weight submissions, each given as the same rows x k items.

    Two scores are taken to vary together as far as their lists overlap.
    """
    scored = ~np.isnan(evidence.leaderboard)
    # A count on the public part, or on an easier hold-out, is in another unit.
    unit = evidence.estimates[scored].sum() / evidence.leaderboard[scored].sum()
    evidence = replace(evidence, leaderboard=evidence.leaderboard * unit)
    likeness = _likeness(np.array(lists), metric)
    expected = expected_scores(evidence, evidence.variance * likeness)
    return best_mix(expected, _FUSION_GAIN * evidence.estimates.mean() * (1 - likeness))


def rating_weights(evidence: Feedback, predictions: Sequence[np.ndarray]) -> np.ndarray:
    """Weight submissions, each given as its predictions for the same rows. Scores are RMSEs.

    A mean's squared error follows exactly from its parts' and from their distances.
    """
    squared = replace(
        evidence, estimates=evidence.estimates**2, leaderboard=evidence.leaderboard**2
    )
    apart = np.array(predictions) - predictions[0]
    products = apart @ apart.T / apart.shape[1]
    # Two squared errors differ by about twice the error times the predictions' difference.
    covariance = evidence.variance + 4 * squared.estimates[0] * products
    distances = np.diag(products)[:, None] + np.diag(products) - 2 * products
    return best_mix(-expected_scores(squared, covariance), distances)


def fuse_lists(lists: Sequence[np.ndarray], weights: Sequence[float]) -> np.ndarray:
    """Join submissions, each rows x k items, by weighted reciprocal rank."""
    k, n_items = lists[0].shape[1], max(int(each.max()) for each in lists) + 1

    def ranked(items: np.ndarray) -> Candidates:
        filled = items != NO_ITEM
        weights_by_place = 1 / (np.nonzero(filled)[1] + RANK_OFFSET + 1)
        return Candidates(
            starts_of(filled.sum(axis=1)), items[filled], weights_by_place.astype(np.float32)
        )

    parts = []
    for rows in blocks(len(lists[0]), _ROWS_PER_BLOCK):
        best = fused([ranked(each[rows]) for each in lists], weights, n_items).top(k).best()
        parts.append(best.padded(best.items, k, NO_ITEM))
    return np.concatenate(parts)


def _likeness(lists: np.ndarray, metric: Metric) -> np.ndarray:
    """Return the cosines between submissions, a place counting what a hit there would earn."""
    weights_by_place = metric.per_user(np.eye(metric.k, dtype=bool), np.ones(metric.k, int))[0]
    submission, row, place = np.nonzero(lists != NO_ITEM)
    pairs = np.unique(row << 32 | lists[submission, row, place], return_inverse=True)[1]
    shape = (len(lists), pairs.max(initial=0) + 1)
    vectors = csr_array((weights_by_place[place], (submission, pairs)), shape=shape)
    products = (vectors @ vectors.T).toarray()
    lengths = np.sqrt(np.diag(products)) + 1e-12
    return products / np.outer(lengths, lengths)
