"""Score a hold-out's lists as the real test will, where the organiser hid rows at random.

A hold-out user still lacks the items that the real test holds. These unobserved positives rank as
high as our answers, count as misses, and take places that they will not take in the real test.
The split made the two alike, so where the answers stand tells where the others do.
"""

__lazy_modules__ = ["scipy.optimize"]

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import expit

from algos.data.candidates import Candidates
from algos.data.matrices import row_lengths
from submissions.evaluation.metrics import Metric

_DRAWS = 8
_MOST_ENTRIES = 100_000  # to fit on


class UnobservedPositives(NamedTuple):
    """The share that the organiser hid, and what we hid in the same way from some queries."""

    share: float
    drawn: csr_array


def _evidence(ranked: Candidates, hits: np.ndarray, n_answers: np.ndarray) -> np.ndarray:
    """Describe each entry by its score and by its list's other answers, never by its own label."""
    scores, nearness = ranked.scores.astype(np.float64) + 1e-9, hits / (ranked.places + 2.0)

    def total(values: np.ndarray) -> np.ndarray:
        return ranked.spread(ranked.reduce(np.add, values, 0))

    columns = np.log(
        [
            scores / total(scores),
            ranked.places + 1,
            ranked.spread(n_answers) - hits + 1,
            total(1.0 * hits) - hits + 1,
            total(nearness) - nearness + 0.1,
        ]
    ).T
    return np.column_stack([columns - columns.mean(axis=0), np.ones(len(hits))])


def unobserved_probabilities(ranked: Candidates, answers: csr_array, share: float) -> np.ndarray:
    """Return the probability that each miss is an unobserved positive, by a logistic model."""
    hits, n_answers = ranked.among(answers), row_lengths(answers)
    inputs, answer_share = _evidence(ranked, hits, n_answers), (1 - share) / (2 - share)
    # Every query has an answer, so a sole answer is no evidence: it could not have been a miss.
    rows = np.flatnonzero(ranked.spread(n_answers) > hits)
    rows = rows[:: 1 + len(rows) // _MOST_ENTRIES]
    known, labels = inputs[rows], hits[rows]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        either = expit(known @ weights)
        chances = answer_share * either + 1e-12
        value = weights @ weights / 2 - np.log(np.where(labels, chances, 1 - chances)).sum()
        return value, weights + ((chances - labels) * (1 - either) / (1 - chances)) @ known

    either = expit(inputs @ minimize(loss, np.zeros(inputs.shape[1]), jac=True).x)
    chances = ~hits * (1 - answer_share) * either / (1 - answer_share * either)
    # Above an answer stand 1 / (1 - share) of them for each other answer, on average.
    counted, modelled = (_above_hits(ranked, hits, each) for each in (hits / (1 - share), chances))
    return np.minimum(chances * counted / max(modelled, 1e-9), 1)


def _above_hits(ranked: Candidates, hits: np.ndarray, values: np.ndarray) -> float:
    """Add up the values that stand above each hit, counting a hit less the lower it is."""
    running = np.append(0, np.cumsum(values))
    above = running[:-1] - ranked.spread(running[ranked.indptr[:-1]])
    return float((hits / (ranked.places + 1)) @ above)


def as_in_the_test(
    ranked: Candidates,
    answers: csr_array,
    metric: Metric,
    unobserved: UnobservedPositives | None,
    unreachable: np.ndarray,
) -> np.ndarray:
    """Return each query's expected numerator, for long lists that are best first.

    Unobserved positives leave the lists. Each query loses hits with its chance that an answer is
    `unreachable`: an item whose every row the organiser hid.
    """
    hits, random = ranked.among(answers), np.random.default_rng(0)
    leaving = (
        unobserved_probabilities(ranked, unobserved.drawn, unobserved.share)
        if unobserved and hits.any()
        else 0
    )
    total = np.zeros(len(unreachable))
    for _ in range(_DRAWS):
        stays = random.random(len(hits)) >= leaving
        found = random.random(len(hits)) >= ranked.spread(unreachable)
        lists = ranked.rescored(1.0 * (hits & found)).take(stays)
        lists = lists.take(lists.places < metric.k)
        total += metric.per_user(
            lists.padded(lists.scores > 0, metric.k, False), row_lengths(answers)
        )[0]
    return total / _DRAWS
