"""Non-negative linear weights and filter strengths, by simulated annealing on the metric."""

__lazy_modules__ = ["scipy.optimize"]

from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls

from algos.data.candidates import Candidates
from algos.kernels import kernel
from blending.features.table import Feature
from blending.rankers.sampling import TrainingRows
from submissions.evaluation.metrics import Metric


def is_annealed(feature: Feature) -> bool:
    """Annealing reads each signal's share, and then each filter's marks."""
    return feature.kind in ("share", "filter")


def _least_squares(shares: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A start near the optimum: the non-negative regression of the labels on the shares."""
    gram = (shares @ shares.T).astype(np.float64)
    root = np.linalg.cholesky(gram + np.eye(len(gram)) * (1 + 1e-4 * gram.diagonal()))
    weights = nnls(root.T, np.linalg.solve(root, shares @ labels.astype(np.float32)))[0]
    return weights / weights.max() if weights.any() else np.ones(len(weights))


def anneal(
    samples: Sequence[TrainingRows], metric: Metric, steps: int, random: np.random.Generator
) -> tuple[dict[str, float], dict[str, float]]:
    """Return each signal's weight, the largest being 1, and each filter's strength.

    The samples hold the features that are annealed, and all of their negatives.
    """
    features = samples[0].table.features
    n_signals = sum(feature.kind == "share" for feature in features)
    columns = np.concatenate([sample.table.values for sample in samples], axis=1)
    shares, marks = columns[:n_signals], columns[n_signals:]
    lists = Candidates.stack([sample.table.candidates for sample in samples])
    labels = np.concatenate([sample.labels for sample in samples])
    n_answers = np.concatenate([sample.n_answers for sample in samples])[lists.lengths > 0]
    indptr, answers = np.unique(lists.indptr), np.flatnonzero(labels)
    owners = np.searchsorted(indptr, answers, side="right") - 1

    def objective(scores: np.ndarray) -> float:
        hits = _hits(indptr, lists.items, scores, answers, owners, metric.k)
        return float(metric.per_user(hits, n_answers)[0].sum())

    def factors_of(strengths: np.ndarray) -> np.ndarray:
        return np.prod(1 + marks * (strengths[:, None] - 1), axis=0, dtype=np.float32)

    values = np.concatenate((_least_squares(shares, labels), np.ones(len(marks))))
    values = values.astype(np.float32)
    sums, factors = values[:n_signals] @ shares, factors_of(values[n_signals:])
    current = objective(sums * factors)
    best, best_values = current, values
    # At first a loss of a twentieth of the score's own noise is often accepted.
    heat = 0.05 * current / np.sqrt(len(n_answers))
    for cooling in np.geomspace(1, 0.02, steps):
        moved, tried = random.integers(len(values)), values.copy()
        stride = random.normal() * np.sqrt(cooling)
        tried_sums, tried_factors = sums, factors
        if moved < n_signals:
            tried[moved] = max(values[moved] + stride * (0.5 * values[moved] + 0.05), 0)
            tried_sums = sums + (tried[moved] - values[moved]) * shares[moved]
        else:
            tried[moved] = np.clip(values[moved] + 0.3 * stride, 0.02, 1)
            tried_factors = factors_of(tried[n_signals:])
        if tried[moved] == values[moved] or not tried[:n_signals].any():
            continue
        score = objective(tried_sums * tried_factors)
        if score - current >= heat * cooling * np.log(random.random()):
            values, sums, factors, current = tried, tried_sums, tried_factors, score
            if current > best:
                best, best_values = current, values

    weights = best_values[:n_signals] / best_values[:n_signals].max()
    rounded = [round(float(value), 4) for value in (*weights, *best_values[n_signals:])]
    named = [(each.subject, value) for each, value in zip(features, rounded, strict=True)]
    return dict(named[:n_signals]), dict(named[n_signals:])


@kernel
def _hits(
    indptr: np.ndarray,
    items: np.ndarray,
    scores: np.ndarray,
    answers: np.ndarray,
    owners: np.ndarray,
    k: int,
) -> np.ndarray:
    """Place only the answers, by counting what beats each; the lower item wins a tie."""
    hits = np.zeros((len(indptr) - 1, k), np.bool_)
    for position in range(len(answers)):
        query, score, item = owners[position], scores[answers[position]], items[answers[position]]
        place = 0
        for entry in range(np.uint64(indptr[query]), np.uint64(indptr[query + 1])):
            place += (scores[entry] > score) | ((scores[entry] == score) & (items[entry] < item))
        if place < k:
            hits[query, place] = True
    return hits
