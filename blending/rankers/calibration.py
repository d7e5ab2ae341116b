"""Turn a ranker's scores into chances, without changing the order within a request."""

from __future__ import annotations

__lazy_modules__ = ["scipy.optimize"]

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from blending.features.table import FeatureTable
from blending.rankers.forest import Forest

_RIDGE = 1.0  # towards the plain softmax, which keeps a few requests from giving certainty
# Logs of shares. A model is too sure of its lowest, because some choices are made at random.
_KNOTS = (-np.inf, -4.0, -2.0, np.inf)
_START = np.array([*[1.0] * len(_KNOTS), 0.0, 0.0, -sum(_KNOTS[1:-1])])


@dataclass(frozen=True)
class Calibration:
    """A rising, piecewise linear map from each row's softmax share of its list to its log-odds.

    The softmax cannot say how much of a list is chosen. Its length does, and so do `level`'s
    trees, which predict each label alone.
    """

    weights: np.ndarray
    level: Forest | None

    @classmethod
    def softmax(cls) -> Calibration:
        """With nothing to fit to: one answer in each list."""
        return cls(_START, None)

    @classmethod
    def fit(
        cls, table: FeatureTable, scores: np.ndarray, labels: np.ndarray, level: Forest | None
    ) -> Calibration:
        """Fit to held-out rows."""
        inputs = _inputs(table, scores, level)

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            logits, moved = weights @ inputs, weights - _START
            value = np.logaddexp(0, logits).sum() - logits @ labels + _RIDGE * (moved @ moved) / 2
            return value, inputs @ (expit(logits) - labels) + _RIDGE * moved

        bounds = [*[(1e-2, None)] * len(_KNOTS), *[(None, None)] * 3]
        return cls(minimize(loss, _START, jac=True, bounds=bounds, method="L-BFGS-B").x, level)

    def chances(self, table: FeatureTable, scores: np.ndarray) -> np.ndarray:
        """Return each row's chance of being chosen."""
        inputs = _inputs(table, scores, self.level)
        return expit(sum(weight * row for weight, row in zip(self.weights, inputs, strict=True)))


def _inputs(table: FeatureTable, scores: np.ndarray, level: Forest | None) -> np.ndarray:
    lists, scores = table.candidates, scores.astype(float)
    shares = scores - lists.spread(lists.reduce(np.logaddexp, scores))
    expected = np.zeros(len(lists))
    if level is not None:
        logits = level.predict(table.values, np.arange(len(table.features)))
        expected = np.log(lists.reduce(np.add, expit(logits.astype(float))))
    of_lists = (np.log(np.maximum(lists.lengths, 1)), expected, np.ones(len(lists)))
    pieces = [np.clip(shares, low, high) for low, high in pairwise(_KNOTS)]
    return np.array([*pieces, -np.log1p(-0.999 * np.exp(shares)), *map(lists.spread, of_lists)])
