"""A linear ranker under the blend's loss, for measuring what features or settings add.

Its loss is convex, so unlike two trainings of the ranker itself, two fits differ by no luck.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from algos.data.matrices import summed
from algos.kernels.product import gram
from blending.rankers.loss import Softmax
from blending.rankers.network import Network, standardised
from blending.rankers.sampling import TrainingRows

_RIDGE = 3.0
_MOST_STEPS, _STEPS_FOR_A_TEST = 20, 6
_SMALL_STEP = 3e-4  # as a share of the loss


@dataclass(frozen=True)
class LinearRanker:
    """Weights at the minimum of the loss plus a ridge penalty."""

    weights: np.ndarray
    curvature: np.ndarray
    loss: float  # in nats an answer
    total_weight: float

    @classmethod
    def of_rows(cls, rows: Sequence[TrainingRows], threads: int) -> LinearRanker:
        """Fit training rows, standardised as the network's inputs are."""
        inputs = standardised(Network.untrained(rows, np.random.default_rng(0)), rows)
        return cls.fit(Softmax.of(rows), inputs, None, threads, _STEPS_FOR_A_TEST)

    @classmethod
    def fit(
        cls,
        loss: Softmax,
        inputs: np.ndarray,
        start: np.ndarray | None,
        threads: int,
        steps: int = 0,
    ) -> LinearRanker:
        """Take so many Newton steps, or (0) enough. `inputs` is float32 rows x features."""
        queries = np.repeat(np.arange(len(loss)), np.diff(loss.indptr))
        answers = np.add.reduceat(loss.labels.astype(np.float32), loss.indptr[:-1])
        weight, rows = loss.sample_weight[queries], np.arange(len(queries))

        def value(weights: np.ndarray) -> float:
            losses = loss.value(inputs @ weights).sum(dtype=float)
            return float(losses + _RIDGE * (weights @ weights) / 2)

        weights = np.zeros(inputs.shape[1], np.float32) if start is None else start
        lowest = value(weights)
        for _ in range(steps or _MOST_STEPS):
            gradients = loss.derivatives(inputs @ weights)[0]
            mass = np.maximum(gradients + weight * loss.labels / answers[queries], 0)
            means = summed(queries, rows, mass / np.sqrt(weight), (len(loss), len(rows))) @ inputs
            scaled = inputs * np.sqrt(mass, dtype=np.float32)[:, None]
            ridge = _RIDGE * np.eye(len(weights))
            curvature = gram(scaled, scaled, threads) - means.T @ means + ridge
            step = np.linalg.solve(curvature, gradients @ inputs + _RIDGE * weights)
            tried = [(weights - size * step).astype(np.float32) for size in (1, 0.5, 0.2, 0)]
            weights = min(tried, key=value)
            before, lowest = lowest, value(weights)
            # Each step squares the error, so after a small one next to nothing is left.
            if not steps and before - lowest <= _SMALL_STEP * lowest:
                break
        total = float(loss.sample_weight.sum())
        return cls(weights, curvature, lowest / total, total)

    def _rise(self, features: Sequence[int]) -> float:
        """How much the loss would rise without these features: Wald's test, less its bias."""
        weights = self.weights[list(features)]
        covariance = np.linalg.inv(self.curvature)[np.ix_(features, features)]
        return float(weights @ np.linalg.solve(covariance, weights) - len(features)) / 2

    def gain(self, features: Sequence[int], already_gone: Sequence[int] = ()) -> float:
        """Return the loss that the features save once others are gone, in nats an answer.

        One standard error is taken off, so that a small sample does not flatter them.
        """
        rise = max(self._rise([*already_gone, *features]) - self._rise(already_gone), 0)
        return max(rise - (2 * rise) ** 0.5, 0) / self.total_weight
