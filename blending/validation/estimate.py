"""From validation queries to an estimate of the targets' score, with its interval."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from algos.splits.matching import matching_weights
from blending.validation.result import Estimate, Validation, ValidationQueries
from submissions.evaluation.metrics import Metric

_NORMAL_QUANTILE = 1.96
_PER_STEP_BACK = 0.3
_LEAST_DRIFT = 0.05  # a few steps that happen to agree do not promise that the next one will
_UNOBSERVED_ERROR = (
    0.12  # the relative standard deviation of the allowance for unobserved positives
)
_FEW_HITS = 20
_USERS_PER_STRATUM, _MOST_STRATA = 25, 10


@dataclass(frozen=True)
class Correction:
    """What the targets are expected to score, for each point that the hold-outs do."""

    factor: float = 1.0
    variance: float = 0.0  # of its logarithm
    slope: float = 0.0  # of the validation queries' numerators on those of plain rank fusion


@dataclass(frozen=True)
class Estimator:
    """Weights validation queries to stand for the targets. `among` is a mask over the queries."""

    metric: Metric
    queries: ValidationQueries
    target_lengths: np.ndarray
    # Whether targets are matched by length. After a window, only those who come back are scored.
    matched: bool
    # Whether hold-outs are steps back in time, so that the real test is one more such step.
    drifts: bool
    answer_chances: np.ndarray | None = None  # for each target, of having an answer at all
    correction: Correction = Correction()
    fused: np.ndarray | None = None  # the numerators of plain rank fusion

    @cached_property
    def weights(self) -> np.ndarray:
        """Each query's weight; their mean is 1."""
        # Each step further back is a worse guide to the step ahead.
        weights = (_PER_STEP_BACK if self.drifts else 1.0) ** self.queries.holdouts
        weights = weights * self.queries.fitness
        if self.matched:
            lengths = self.queries.as_targets, self.target_lengths
            weights = matching_weights(*lengths, weights, self.answer_chances) + 1e-9
        elif self.target_lengths.all():  # a window's newcomers stand for nobody
            weights = weights * (self.queries.lengths > 0) + 1e-9
        return weights / weights.mean() if len(weights) else weights

    def _scale(self, among: np.ndarray) -> float:
        """Turn a mean over users with an answer into the metric's unit."""
        active = float(self.queries.active_shares[among].mean())
        if self.metric.is_count:
            return active * len(self.target_lengths) * self.weights[among].sum() / len(among)
        pooled = self.metric.average == "pooled" and self.metric.name in (
            "recall",
            "map",
            "ndcg",
            "rprecision",
        )
        return active if self.metric.empty_users == "zero" and not pooled else 1.0

    def _mean(self, numerators: np.ndarray, among: np.ndarray) -> float:
        weights = self.weights[among]
        return float(weights @ numerators[among] / (weights @ self.queries.denominators[among]))

    def score(self, numerators: np.ndarray, among: np.ndarray | None = None) -> float | None:
        """Return the expected score of the targets that these queries stand for."""
        among = np.ones(len(numerators), bool) if among is None else among
        return self._mean(numerators, among) * self._scale(among) if among.any() else None

    def controlled(self, numerators: np.ndarray, wider: Estimator) -> Correction:
        """Add to the correction that the validation users may be easier or harder than the rest.

        Plain rank fusion is the control variate: `wider` has its score on every query.
        """
        assert self.fused is not None and wider.fused is not None
        validated, asked = (np.ones(len(each), bool) for each in (self.fused, wider.fused))
        if np.count_nonzero(self.fused) < _FEW_HITS or not (
            mean := self._mean(numerators, validated)
        ):
            return self.correction
        own, luck = (self._errors(each, validated) for each in (numerators, self.fused))
        slope = max(float((self.weights * own) @ luck / (self.weights @ luck**2 + 1e-12)), 0)
        shift = slope * (wider._mean(wider.fused, asked) - self._mean(self.fused, validated))
        noise = wider._variance(wider._errors(wider.fused, asked), asked) * (slope / mean) ** 2
        factor = self.correction.factor * max(1 + shift / mean, 0)
        return Correction(factor, self.correction.variance + noise, slope)

    def lift(
        self, numerators: np.ndarray, corrected: np.ndarray, among: np.ndarray | None = None
    ) -> float:
        """Return the factor from the hold-outs' plain score to the estimate."""
        plain = self.score(numerators, among)
        return self.correction.factor * (
            (self.score(corrected, among) or 0) / plain if plain else 1
        )

    def by_holdout(self, numerators: np.ndarray) -> list[float]:
        """Return each hold-out's own estimate for all targets."""
        everyone, holdouts = np.ones(len(numerators), bool), self.queries.holdouts
        return [
            self._within_range(
                self._mean(numerators, holdouts == number)
                * self._scale(everyone)
                * self.correction.factor,
                len(self.target_lengths),
            )
            for number in np.unique(holdouts)
        ]

    def _within_range(self, score: float, n_targets: int) -> float:
        return float(np.clip(score, 0, self.metric.highest(n_targets)))

    def _within_strata(self, errors: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Take out what length explains: the targets' lengths are known, so that is no noise."""
        lengths, weights = self.queries.as_targets[among], self.weights[among]
        n_users = len(np.unique(self.queries.users[among]))
        count = min(n_users // _USERS_PER_STRATUM, _MOST_STRATA)
        if not self.matched or count < 2:
            return errors
        edges = np.quantile(lengths, np.arange(1, count) / count)
        stratum = np.unique(np.searchsorted(edges, lengths), return_inverse=True)[1]
        means = np.bincount(stratum, weights * errors) / np.bincount(stratum, weights)
        return (errors - means[stratum]) * np.sqrt(n_users / (n_users - len(means)))

    def _errors(self, numerators: np.ndarray, among: np.ndarray) -> np.ndarray:
        denominators = self.queries.denominators[among]
        errors = numerators[among] - self._mean(numerators, among) * denominators
        return self._within_strata(
            errors / np.average(denominators, weights=self.weights[among]), among
        )

    def _variance(self, errors: np.ndarray, among: np.ndarray) -> float:
        """Of a mean. One user's queries in several hold-outs are not independent."""
        by_user = np.bincount(self.queries.users[among], self.weights[among] * errors)
        return float(by_user @ by_user / self.weights[among].sum() ** 2)

    def _half_width(self, numerators: np.ndarray, among: np.ndarray, n_targets: int) -> float:
        """Add up the noise of the validation users, that of the targets, and the drift in time."""
        queries, errors = self.queries, self._errors(numerators, among)
        spread = np.average(errors**2, weights=self.weights[among])
        if self.fused is not None and among.all():
            errors = errors - self.correction.slope * self._errors(self.fused, among)
        n_users = len(np.unique(queries.users[among]))
        scored = max(n_targets * queries.active_shares[among].mean(), 1)
        variance = self._variance(errors, among) + spread / scored
        rounds = [
            among & (queries.holdouts == number) for number in np.unique(queries.holdouts[among])
        ]
        variance += self.drifts * (_LEAST_DRIFT * self._mean(numerators, among)) ** 2
        if self.drifts and len(rounds) > 1:
            seen = np.var([self._mean(numerators, each) for each in rounds], ddof=1)
            by_chance = np.mean([spread / each.sum() for each in rounds])
            variance += max(seen - by_chance, 0) * (1 + 1 / len(rounds))
        # With few users, having seen no hit (or no miss) does not make one impossible.
        own = numerators[among] / np.maximum(queries.denominators[among], 1e-9)
        rarer = min(np.count_nonzero(own), np.count_nonzero(own != own.max()))
        variance += (2 / n_users) ** 2 * np.exp(-rarer / _FEW_HITS)
        return float(stdtrit(max(n_users - 1, 1), 0.975) * np.sqrt(variance))

    def estimate(self, validation: Validation, among: np.ndarray, n_targets: int) -> Estimate:
        """Return the estimate beside the best single source and the candidates' ceiling."""
        numerators, corrected = validation.numerators, validation.corrected
        singles, ceilings = validation.singles, validation.ceilings
        plain, score = self.score(numerators, among), self.score(corrected, among)
        if plain is None or score is None:
            return Estimate(targets=n_targets, judged=0)
        factor, lift = self.correction.factor, self.lift(numerators, corrected, among)
        unobserved = np.log(score / plain) if score and plain else 0
        bias_margin = _NORMAL_QUANTILE * np.sqrt(
            self.correction.variance + (_UNOBSERVED_ERROR * unobserved) ** 2
        )
        noise = self._half_width(corrected, among, n_targets) * self._scale(among)
        margin = np.hypot(noise, bias_margin * score)
        # An organiser may have left the answers that nobody can find out of the key.
        reachable = 1 - np.average(self.queries.unreachable[among], weights=self.weights[among])
        best = max(singles, key=lambda name: self._mean(singles[name], among))
        estimate, low, high, best_score, ceiling = (
            self._within_range(figure, n_targets)
            for figure in (
                factor * score,
                factor * (score - margin),
                factor * (score + margin) / max(reachable, 1e-9),
                lift * (self.score(singles[best], among) or 0),
                max(self.score(ceilings, among) or 0, factor * score),
            )
        )
        return Estimate(
            targets=n_targets,
            judged=int(among.sum()),
            estimate=estimate,
            interval=(low, high),
            best_source=best,
            best_source_score=best_score,
            ceiling=ceiling,
        )
