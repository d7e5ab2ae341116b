"""Turn a ranker's scores into chances, without changing the order within a request."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit
lazy from scipy.optimize import minimize

from blending.features.table import FeatureTable
from blending.rankers.forest import Forest

_RIDGE = 1.0  # towards the plain softmax, which keeps a few requests from giving certainty
_START = np.array([1.0, 1.0, 0.0, 0.0, 0.0])
_RANDOM_SHARES = (0.0, 0.01, 0.02, 0.04, 0.08, 0.16)


@dataclass(frozen=True)
class Calibration:
    """Beta calibration (Kull and others, 2017) of each row's softmax share of its list.

    Some choices are made at random, which sets a floor under the shares that a model misses.
    The softmax cannot say how much of a list is chosen. Its length does, and so do `level`'s
    trees, which predict each label alone.
    """

    weights: np.ndarray
    random_share: float
    level: Forest | None

    @classmethod
    def softmax(cls) -> Calibration:
        """With nothing to fit to: one answer in each list."""
        return cls(_START, 0.0, None)

    @classmethod
    def fit(
        cls, table: FeatureTable, scores: np.ndarray, labels: np.ndarray, level: Forest | None
    ) -> Calibration:
        """Fit to held-out rows."""
        of_lists = _of_lists(table, level)
        fits = {own: _fit(_inputs(table, scores, own, of_lists), labels) for own in _RANDOM_SHARES}
        best = min(fits, key=lambda own: fits[own].fun)
        return cls(fits[best].x, best, level)

    def chances(self, table: FeatureTable, scores: np.ndarray) -> np.ndarray:
        """Return each row's chance of being chosen."""
        inputs = _inputs(table, scores, self.random_share, _of_lists(table, self.level))
        return expit(sum(weight * row for weight, row in zip(self.weights, inputs, strict=True)))


def _fit(inputs: np.ndarray, labels: np.ndarray) -> Any:
    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits, moved = weights @ inputs, weights - _START
        value = np.logaddexp(0, logits).sum() - logits @ labels + _RIDGE * (moved @ moved) / 2
        return value, inputs @ (expit(logits) - labels) + _RIDGE * moved

    bounds = [(1e-3, None), (0, None), *[(None, None)] * 3]
    return minimize(loss, _START, jac=True, bounds=bounds, method="L-BFGS-B")


def _of_lists(table: FeatureTable, level: Forest | None) -> list[np.ndarray]:
    lists, expected = table.candidates, np.zeros(len(table.candidates))
    if level is not None:
        logits = level.predict(table.values, np.arange(len(table.features)))
        expected = np.log(lists.reduce(np.add, expit(logits.astype(float))))
    lengths = np.log(np.maximum(lists.lengths, 1))
    return [lists.spread(each) for each in (lengths, expected, np.ones(len(lists)))]


def _inputs(
    table: FeatureTable, scores: np.ndarray, random_share: float, of_lists: list[np.ndarray]
) -> np.ndarray:
    lists, scores = table.candidates, scores.astype(float)
    shares = np.exp(scores - lists.spread(lists.reduce(np.logaddexp, scores)))
    shares = (1 - random_share) * shares + random_share / lists.spread(lists.lengths) + 1e-300
    return np.array([np.log(shares), -np.log1p(-0.999 * shares), *of_lists])
