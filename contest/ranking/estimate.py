"""From judged hold-out queries to an estimate of the targets' score, with its interval."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from contest.holdouts.matching import matching_weights
from contest.results import Estimate
from submissions.metrics import Metric

_PER_STEP_BACK = 0.3


@dataclass(frozen=True, kw_only=True)
class Judged:
    """Who was judged: one value per hold-out query."""

    users: np.ndarray
    holdouts: np.ndarray  # numbered from 0, the newest
    lengths: np.ndarray  # of the visible history
    active_shares: np.ndarray  # of its hold-out's users, the share with an answer
    denominators: np.ndarray

    @classmethod
    def stack(cls, parts: Sequence[Judged]) -> Judged:
        """Join blocks of queries; none gives an empty set."""
        return cls(
            **{
                field.name: np.concatenate([getattr(part, field.name) for part in parts] or [[]])
                for field in fields(cls)
            }
        )

    def take(self, queries: np.ndarray | slice) -> Judged:
        """Keep the queries at these positions."""
        return Judged(**{name: values[queries] for name, values in vars(self).items()})


@dataclass(frozen=True)
class Estimator:
    """Weights judged queries to stand for the targets. `among` is a mask over the queries."""

    metric: Metric
    judged: Judged
    target_lengths: np.ndarray
    # Whether targets are matched by length. After a window, only those who come back are scored.
    matched: bool
    # Whether hold-outs are steps back in time, so that the real test is one more such step.
    drifts: bool

    @cached_property
    def weights(self) -> np.ndarray:
        """Each query's weight; their mean is 1."""
        lengths = self.judged.lengths
        # Each step further back is a worse guide to the step ahead.
        weights = (_PER_STEP_BACK if self.drifts else 1.0) ** self.judged.holdouts
        if self.matched:
            weights = matching_weights(lengths, self.target_lengths, weights) + 1e-9
        return weights / weights.mean() if len(weights) else weights

    def _scale(self, among: np.ndarray) -> float:
        """Turn a mean over users with an answer into the metric's unit."""
        active = float(self.judged.active_shares[among].mean())
        if self.metric.is_count:
            return active * len(self.target_lengths) * self.weights[among].sum() / len(among)
        pooled = self.metric.average == "pooled" and self.metric.name in ("recall", "map", "ndcg")
        return active if self.metric.empty_users == "zero" and not pooled else 1.0

    def _mean(self, numerators: np.ndarray, among: np.ndarray) -> float:
        weights = self.weights[among]
        return float(weights @ numerators[among] / (weights @ self.judged.denominators[among]))

    def score(self, numerators: np.ndarray, among: np.ndarray | None = None) -> float | None:
        """Return the expected score of the targets that these queries stand for."""
        among = np.ones(len(numerators), bool) if among is None else among
        return self._mean(numerators, among) * self._scale(among) if among.any() else None

    def lift(
        self, numerators: np.ndarray, cleared: np.ndarray, among: np.ndarray | None = None
    ) -> float:
        """Return the factor by which the `cleared` numerators score higher."""
        plain = self.score(numerators, among)
        return (self.score(cleared, among) or 0) / plain if plain else 1.0

    def by_holdout(self, numerators: np.ndarray) -> list[float]:
        """Return each hold-out's own estimate for all targets."""
        everyone, holdouts = np.ones(len(numerators), bool), self.judged.holdouts
        return [
            self._mean(numerators, holdouts == number) * self._scale(everyone)
            for number in np.unique(holdouts)
        ]

    def _half_width(self, numerators: np.ndarray, among: np.ndarray, n_targets: int) -> float:
        """Add up the noise of the judged users, that of the targets, and the drift in time."""
        judged, weights, mean = self.judged, self.weights[among], self._mean(numerators, among)
        size = np.average(judged.denominators[among], weights=weights)
        errors = (numerators[among] - mean * judged.denominators[among]) / size
        # One user's queries in several hold-outs are not independent.
        by_user = np.bincount(
            np.unique(judged.users[among], return_inverse=True)[1], weights * errors
        )
        spread = np.average(errors**2, weights=weights)
        scored = max(n_targets * judged.active_shares[among].mean(), 1)
        variance = (by_user**2).sum() / weights.sum() ** 2 + spread / scored
        rounds = [
            among & (judged.holdouts == number) for number in np.unique(judged.holdouts[among])
        ]
        if self.drifts and len(rounds) > 1:
            seen = np.var([self._mean(numerators, each) for each in rounds], ddof=1)
            by_chance = np.mean([spread / each.sum() for each in rounds])
            variance += max(seen - by_chance, 0) * (1 + 1 / len(rounds))
        # With few users, having seen no hit (or no miss) does not make one impossible.
        return float(
            stdtrit(max(len(by_user) - 1, 1), 0.975) * np.sqrt(variance + (2 / len(by_user)) ** 2)
        )

    def estimate(
        self,
        numerators: np.ndarray,
        cleared: np.ndarray,
        ceilings: np.ndarray,
        singles: dict[str, np.ndarray],
        among: np.ndarray,
        n_targets: int,
    ) -> Estimate:
        """Return the estimate beside the best single source and the candidates' ceiling.

        `cleared` are the numerators without the organiser's own hidden items in the way. That
        correction is rough, so its size is added to the margin.
        """
        plain, score = self.score(numerators, among), self.score(cleared, among)
        if plain is None or score is None:
            return Estimate(targets=n_targets, judged=0)
        margin = self._half_width(cleared, among, n_targets) * self._scale(among) + score - plain
        best = max(singles, key=lambda name: self._mean(singles[name], among))
        # The same items are in a single source's way.
        best_score = (self.score(singles[best], among) or 0) * self.lift(numerators, cleared, among)
        return Estimate(
            targets=n_targets,
            judged=int(among.sum()),
            estimate=score,
            interval=(
                max(score - margin, 0),
                min(score + margin, np.inf if self.metric.is_count else 1),
            ),
            best_source=best,
            best_source_score=best_score,
            ceiling=self.score(ceilings, among),
        )
