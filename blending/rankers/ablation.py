"""Measure what a set of features adds to the others, with one linear fit.

A linear model under the ranker's loss is convex, so unlike two trainings of the ranker itself,
the comparison holds no luck of the draw.
"""

from collections.abc import Sequence

import numpy as np

from algos.data.matrices import summed
from algos.kernels.product import gram
from blending.rankers.loss import Softmax
from blending.rankers.network import Network, standardised
from blending.rankers.sampling import TrainingRows

_RIDGE = 3.0
_NEWTON_STEPS = 6


class LinearAblation:
    """A fitted linear ranker, with the curvature of its loss."""

    def __init__(self, samples: Sequence[TrainingRows], threads: int = 1) -> None:
        loss = Softmax.of(samples)
        inputs = standardised(Network.untrained(samples, np.random.default_rng(0)), samples)
        queries = np.repeat(np.arange(len(loss)), np.diff(loss.indptr))
        answers = np.add.reduceat(loss.labels.astype(np.float32), loss.indptr[:-1])
        sample_weight, ridge = loss.sample_weight[queries], _RIDGE * np.eye(inputs.shape[1])

        def value(weights: np.ndarray) -> float:
            return loss.value(inputs @ weights).sum() + _RIDGE * (weights @ weights) / 2

        weights = np.zeros(inputs.shape[1], np.float32)
        for _ in range(_NEWTON_STEPS):
            gradients = loss.derivatives(inputs @ weights)[0]
            mass = np.maximum(gradients + sample_weight * loss.labels / answers[queries], 0)
            shape = (len(loss), len(queries))
            means = (
                summed(queries, np.arange(len(queries)), mass / np.sqrt(sample_weight), shape)
                @ inputs
            )
            spread = inputs * np.sqrt(mass, dtype=np.float32)[:, None]
            curvature = gram(spread, spread, threads) - means.T @ means + ridge
            step = np.linalg.solve(curvature, gradients @ inputs + _RIDGE * weights)
            tried = [(weights - size * step).astype(np.float32) for size in (1, 0.5, 0.2, 0)]
            weights = min(tried, key=value)
        self._weights, self._covariance = weights, np.linalg.inv(curvature)
        self._total = float(loss.sample_weight.sum())
        self.loss = value(weights) / self._total  # in nats an answer

    def _rise(self, features: Sequence[int]) -> float:
        """How much the loss would rise without these features: Wald's test, less its bias."""
        weights = self._weights[list(features)]
        covariance = self._covariance[np.ix_(features, features)]
        return float(weights @ np.linalg.solve(covariance, weights) - len(features)) / 2

    def gain(self, features: Sequence[int], already_gone: Sequence[int] = ()) -> float:
        """Return the loss that the features save once others are gone, in nats an answer.

        One standard error is taken off, so that a small sample does not flatter them.
        """
        rise = max(self._rise([*already_gone, *features]) - self._rise(already_gone), 0)
        return max(rise - (2 * rise) ** 0.5, 0) / self._total
