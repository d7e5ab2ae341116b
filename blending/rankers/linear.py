"""A linear ranker under the blend's loss, a softmax over each query's candidates."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from algos.data.candidates import Candidates
from algos.data.matrices import summed

_RIDGE = 1.0
_MOST_STEPS = 20
_SMALL_STEP = 3e-4  # as a share of the loss


@dataclass(frozen=True)
class Choices:
    """Lists that each hold an answer. Their scores are offsets, which undo any sampling."""

    lists: Candidates
    labels: np.ndarray

    @cached_property
    def _n_answers(self) -> np.ndarray:
        return self.lists.reduce(np.add, self.labels.astype(np.float32))

    @cached_property
    def sample_weight(self) -> np.ndarray:
        """Each query's weight: n answers tell more than one, but not n times more."""
        return np.sqrt(self._n_answers)

    @cached_property
    def _wanted(self) -> np.ndarray:
        return self.labels / self.lists.spread(self._n_answers)

    def _log_chances(self, scores: np.ndarray) -> np.ndarray:
        lists, logits = self.lists, scores.astype(np.float64) + self.lists.scores
        logits -= lists.spread(lists.reduce(np.maximum, logits))
        return logits - lists.spread(np.log(lists.reduce(np.add, np.exp(logits))))

    def losses(self, scores: np.ndarray) -> np.ndarray:
        """Return each query's mean surprise at its answers, in nats."""
        return -self.lists.reduce(np.add, self._wanted * self._log_chances(scores))

    def learn(self, features: np.ndarray, start: np.ndarray | None) -> tuple[np.ndarray, float]:
        """Return the best weights for features x entries, by Newton's method, and their loss."""

        def value(weights: np.ndarray) -> float:
            return float(
                self.sample_weight @ self.losses(weights @ features)
                + _RIDGE * weights @ weights / 2
            )

        weights = np.zeros(len(features), np.float32) if start is None else start
        loss = value(weights)
        for _ in range(_MOST_STEPS):
            step = self._newton_step(features, weights)
            tried = (weights - step / np.float32(2**halvings) for halvings in range(8))
            lower = ((each, new) for each in tried if (new := value(each)) < loss)
            before, (weights, loss) = loss, next(lower, (weights, loss))
            # Each step squares the error, so after a small one next to nothing is left.
            if before - loss <= _SMALL_STEP * loss:
                break
        return weights, loss + 1e-12

    def _newton_step(self, features: np.ndarray, weights: np.ndarray) -> np.ndarray:
        lists, sample_weight = self.lists, self.lists.spread(self.sample_weight)
        chances = np.exp(self._log_chances(weights @ features)).astype(np.float32)
        gradient = features @ (sample_weight * (chances - self._wanted)) + _RIDGE * weights
        entries = np.arange(len(chances))
        by_query = summed(lists.queries, entries, chances, (len(lists), len(entries)))
        rows = features.T.copy()
        rows -= (by_query @ rows)[lists.queries]
        rows *= np.sqrt(sample_weight * chances)[:, None]
        curvature = rows.T @ rows + _RIDGE * np.eye(len(weights))
        return np.linalg.solve(curvature, gradient).astype(np.float32)
