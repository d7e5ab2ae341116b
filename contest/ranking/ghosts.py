"""Allow for the organiser's own hidden items, which a hold-out mistakes for misses.

When a share of every history is hidden, a hold-out user still lacks the items that the real test
holds. A good ranker finds these ghosts as readily as our answers, and they take up places that
they will not take in the real test. On dense data that understates the score by a third.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from algos.candidates import Candidates
from algos.matrices import row_lengths

_NEWTON_STEPS = 8


def _answer_odds(ranked: Candidates, answers: csr_array, labels: np.ndarray) -> np.ndarray:
    """Calibrate the odds that each entry is an answer, by logistic regression."""
    scores = ranked.scores.astype(np.float64) + 1e-9
    shares = scores / ranked.spread(ranked.reduce(np.add, scores, 1))
    sizes = ranked.spread(row_lengths(answers))
    inputs = np.column_stack([*np.log([shares, ranked.places + 1, sizes]), np.ones(len(sizes))])
    weights = np.zeros(inputs.shape[1])
    for _ in range(_NEWTON_STEPS):
        chances = expit(inputs @ weights)
        curvature = inputs.T * (chances * (1 - chances)) @ inputs + np.eye(len(weights))
        weights -= np.linalg.solve(curvature, (chances - labels) @ inputs + weights)
    return np.exp(inputs @ weights)


def without_ghosts(ranked: Candidates, answers: csr_array, share: float) -> Candidates:
    """Drop each miss from lists that are best first, with the chance that it is a ghost."""
    labels = ranked.among(answers)
    ghosts_per_answer = 1 / (1 - share)
    chances = ghosts_per_answer * _answer_odds(ranked, answers, labels)
    return ranked.take(labels | (np.random.default_rng(0).random(len(labels)) >= chances))
