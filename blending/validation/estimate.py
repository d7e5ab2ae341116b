"""From judged hold-out queries to an estimate of the targets' score, with its interval."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from algos.splits.matching import matching_weights
from blending.validation.result import Estimate
from submissions.evaluation.metrics import Metric

_NORMAL_QUANTILE = 1.96
_PER_STEP_BACK = 0.3
_LEAST_DRIFT = 0.05  # a few steps that happen to agree do not promise that the next one will
_DOUBT = 0.12  # the relative standard deviation of the allowance for unobserved positives
_FEW_HITS = 20
_USERS_PER_STRATUM, _MOST_STRATA = 25, 10


@dataclass(frozen=True)
class Correction:
    """What the targets are expected to score, for each point that the hold-outs do."""

    factor: float = 1.0
    variance: float = 0.0  # of its logarithm
    slope: float = 0.0  # of the judged queries' numerators on those of plain rank fusion


@dataclass(frozen=True, kw_only=True)
class ValidationQueries:
    """Who was judged: one value per hold-out query."""

    users: np.ndarray
    holdouts: np.ndarray  # numbered from 0, the newest
    lengths: np.ndarray  # of the visible history
    as_targets: np.ndarray  # the length of the targets whom it stands for
    fitness: np.ndarray  # its weight among the queries of that length
    unreachable: np.ndarray  # the chance that a real answer is an item with no row left
    active_shares: np.ndarray  # of its hold-out's users, the share with an answer
    denominators: np.ndarray

    @classmethod
    def stack(cls, parts: Sequence[ValidationQueries]) -> ValidationQueries:
        """Join blocks of queries; none gives an empty set."""
        return cls(
            **{
                field.name: np.concatenate([getattr(part, field.name) for part in parts] or [[]])
                for field in fields(cls)
            }
        )

    def take(self, queries: np.ndarray | slice) -> ValidationQueries:
        """Keep the queries at these positions."""
        return ValidationQueries(**{name: values[queries] for name, values in vars(self).items()})


@dataclass(frozen=True)
class Estimator:
    """Weights judged queries to stand for the targets. `among` is a mask over the queries."""

    metric: Metric
    judged: ValidationQueries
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
        weights = (_PER_STEP_BACK if self.drifts else 1.0) ** self.judged.holdouts
        weights = weights * self.judged.fitness
        if self.matched:
            lengths = self.judged.as_targets, self.target_lengths
            weights = matching_weights(*lengths, weights, self.answer_chances) + 1e-9
        elif self.target_lengths.all():  # a window's newcomers stand for nobody
            weights = weights * (self.judged.lengths > 0) + 1e-9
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

    def controlled(self, numerators: np.ndarray, wider: Estimator) -> Correction:
        """Add to the correction that the judged users may be easier or harder than the rest.

        Plain rank fusion is the control variate: `wider` has its score on every query.
        """
        assert self.fused is not None and wider.fused is not None
        judged, asked = (np.ones(len(each), bool) for each in (self.fused, wider.fused))
        if np.count_nonzero(self.fused) < _FEW_HITS or not (mean := self._mean(numerators, judged)):
            return self.correction
        own, luck = (self._errors(each, judged) for each in (numerators, self.fused))
        slope = max(float((self.weights * own) @ luck / (self.weights @ luck**2 + 1e-12)), 0)
        shift = slope * (wider._mean(wider.fused, asked) - self._mean(self.fused, judged))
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
        everyone, holdouts = np.ones(len(numerators), bool), self.judged.holdouts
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
        lengths, weights = self.judged.as_targets[among], self.weights[among]
        n_users = len(np.unique(self.judged.users[among]))
        count = min(n_users // _USERS_PER_STRATUM, _MOST_STRATA)
        if not self.matched or count < 2:
            return errors
        edges = np.quantile(lengths, np.arange(1, count) / count)
        stratum = np.unique(np.searchsorted(edges, lengths), return_inverse=True)[1]
        means = np.bincount(stratum, weights * errors) / np.bincount(stratum, weights)
        return (errors - means[stratum]) * np.sqrt(n_users / (n_users - len(means)))

    def _errors(self, numerators: np.ndarray, among: np.ndarray) -> np.ndarray:
        denominators = self.judged.denominators[among]
        errors = numerators[among] - self._mean(numerators, among) * denominators
        return self._within_strata(
            errors / np.average(denominators, weights=self.weights[among]), among
        )

    def _variance(self, errors: np.ndarray, among: np.ndarray) -> float:
        """Of a mean. One user's queries in several hold-outs are not independent."""
        by_user = np.bincount(self.judged.users[among], self.weights[among] * errors)
        return float(by_user @ by_user / self.weights[among].sum() ** 2)

    def _half_width(self, numerators: np.ndarray, among: np.ndarray, n_targets: int) -> float:
        """Add up the noise of the judged users, that of the targets, and the drift in time."""
        judged, errors = self.judged, self._errors(numerators, among)
        spread = np.average(errors**2, weights=self.weights[among])
        if self.fused is not None and among.all():
            errors = errors - self.correction.slope * self._errors(self.fused, among)
        n_users = len(np.unique(judged.users[among]))
        scored = max(n_targets * judged.active_shares[among].mean(), 1)
        variance = self._variance(errors, among) + spread / scored
        rounds = [
            among & (judged.holdouts == number) for number in np.unique(judged.holdouts[among])
        ]
        variance += self.drifts * (_LEAST_DRIFT * self._mean(numerators, among)) ** 2
        if self.drifts and len(rounds) > 1:
            seen = np.var([self._mean(numerators, each) for each in rounds], ddof=1)
            by_chance = np.mean([spread / each.sum() for each in rounds])
            variance += max(seen - by_chance, 0) * (1 + 1 / len(rounds))
        # With few users, having seen no hit (or no miss) does not make one impossible.
        own = numerators[among] / np.maximum(judged.denominators[among], 1e-9)
        rarer = min(np.count_nonzero(own), np.count_nonzero(own != own.max()))
        variance += (2 / n_users) ** 2 * np.exp(-rarer / _FEW_HITS)
        return float(stdtrit(max(n_users - 1, 1), 0.975) * np.sqrt(variance))

    def estimate(
        self,
        numerators: np.ndarray,
        corrected: np.ndarray,
        ceilings: np.ndarray,
        singles: dict[str, np.ndarray],
        among: np.ndarray,
        n_targets: int,
    ) -> Estimate:
        """Return the estimate beside the best single source and the candidates' ceiling.

        `corrected` are the numerators as the real test would score the same lists.
        """
        plain, score = self.score(numerators, among), self.score(corrected, among)
        if plain is None or score is None:
            return Estimate(targets=n_targets, judged=0)
        factor, lift = self.correction.factor, self.lift(numerators, corrected, among)
        unobserved = np.log(score / plain) if score and plain else 0
        doubt = _NORMAL_QUANTILE * np.sqrt(self.correction.variance + (_DOUBT * unobserved) ** 2)
        noise = self._half_width(corrected, among, n_targets) * self._scale(among)
        margin = np.hypot(noise, doubt * score)
        # An organiser may have left the answers that nobody can find out of the key.
        reachable = 1 - np.average(self.judged.unreachable[among], weights=self.weights[among])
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
