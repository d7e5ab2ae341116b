"""Score lists against a hold-out's answers, and put a blend on trial with the judged users."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.sparse import csr_array, vstack

from algos.data.candidates import Candidates
from algos.data.matrices import row_lengths
from algos.sources.base import Signal
from algos.splits.holdouts import Holdout
from blending.features.pairs import FILTER_PREFIX
from blending.rankers.group_ranker import DIVERSITY_PREFIX, GroupRanker, finish, shortlist
from blending.rankers.strengths import learn_strengths
from blending.retrieval.block import Block, FeatureTable
from blending.validation.estimate import ValidationQueries
from blending.validation.unobserved_positives import UnobservedPositives, as_in_the_test
from submissions.evaluation.metrics import Metric


def fractions(
    ranked: Candidates, answers: csr_array, metric: Metric
) -> tuple[np.ndarray, np.ndarray]:
    """Return each query's numerator and denominator, for lists that are best first, up to k."""
    hits = ranked.padded(ranked.among(answers), metric.k, False)
    return metric.per_user(hits, row_lengths(answers))


def numerators(ranked: Candidates, answers: csr_array, metric: Metric) -> np.ndarray:
    """Return each query's part of the score, for lists that are best first and at most k long."""
    return fractions(ranked, answers, metric)[0]


def validation_queries(
    holdout: Holdout, number: int, queries: np.ndarray, metric: Metric
) -> ValidationQueries:
    """Describe some of a hold-out's queries for the estimator."""
    no_hits = np.zeros((len(queries), 1), bool)
    return ValidationQueries(
        users=holdout.queries.users[queries],
        holdouts=np.full(len(queries), number),
        lengths=holdout.queries.lengths[queries],
        as_targets=holdout.as_targets[queries],
        fitness=holdout.fitness[queries],
        unreachable=holdout.unreachable[queries],
        active_shares=np.full(len(queries), holdout.active_share),
        denominators=metric.per_user(no_hits, row_lengths(holdout.answers)[queries])[1],
    )


@dataclass(frozen=True)
class ValidationLists:
    """One group's judged queries: a ranker's shortlists, and what they are compared with."""

    judged: ValidationQueries
    short: FeatureTable
    answers: csr_array
    ceilings: np.ndarray
    fused: np.ndarray  # the numerators of plain rank fusion
    singles: dict[str, np.ndarray]  # each listed signal's numerators

    @classmethod
    def stack(cls, parts: Sequence[ValidationLists]) -> ValidationLists:
        """Join one or more blocks."""
        return cls(
            ValidationQueries.stack([part.judged for part in parts]),
            FeatureTable.stack([part.short for part in parts]),
            vstack([part.answers for part in parts], "csr"),
            np.concatenate([part.ceilings for part in parts]),
            np.concatenate([part.fused for part in parts]),
            {name: np.concatenate([p.singles[name] for p in parts]) for name in parts[0].singles},
        )

    def settle(
        self, ranker: GroupRanker, tags: Mapping[str, np.ndarray], metric: Metric, *, learn: bool
    ) -> tuple[dict[str, float], np.ndarray]:
        """Return the strengths to keep, and each query's numerator.

        Each half of the users is scored under strengths learned on the other half, so the
        estimate owes nothing to having chosen them.
        """
        names = [name.removeprefix(FILTER_PREFIX) for name in self.short.names]
        names += [DIVERSITY_PREFIX + column for column in tags]

        @cache
        def cached_gains(levels: tuple[float, ...]) -> np.ndarray:
            lists = finish(self.short, dict(zip(names, levels, strict=True)), tags, metric.k)
            return numerators(lists, self.answers, metric)

        def gains(strengths: Mapping[str, float]) -> np.ndarray:
            return cached_gains(tuple(strengths.get(name, 1.0) for name in names))

        if not learn:
            return dict(ranker.strengths), gains(ranker.strengths)
        odd = np.unique(self.judged.users, return_inverse=True)[1] % 2 == 1
        from_odd, from_even, from_all = (
            learn_strengths(gains, names, ranker.strengths, queries)
            for queries in (odd, ~odd, odd | ~odd)
        )
        return from_all, np.where(odd, gains(from_even), gains(from_odd))

    def corrected(
        self,
        settled: np.ndarray,
        strengths: Mapping[str, float],
        tags: Mapping[str, np.ndarray],
        metric: Metric,
        unobserved: UnobservedPositives | None,
    ) -> np.ndarray:
        """Move the numerators by what the organiser's own random split does to these lists."""
        unreachable = self.judged.unreachable
        if not (unobserved or unreachable.any()) or not len(self.short.candidates.items):
            return settled
        ranked = finish(self.short, strengths, tags, int(self.short.candidates.lengths.max()))
        plain = numerators(ranked.take(ranked.places < metric.k), self.answers, metric)
        return (
            settled - plain + as_in_the_test(ranked, self.answers, metric, unobserved, unreachable)
        )


def single_scores(
    block: Block, candidates: Candidates, answers: csr_array, metric: Metric
) -> dict[str, np.ndarray]:
    """Return each listed signal's numerators. One that never proposes ranks the candidates."""

    def best(signal: Signal) -> Candidates:
        if signal.retrieves:
            return block.eligibility.top(signal.scorer, metric.k)
        scores = signal.scorer.pairs(candidates).total
        return candidates.rescored(scores).take(scores > 0).best(metric.k)

    return {
        name: numerators(best(signal), answers, metric)
        for name, signal in block.listed_signals.items()
    }


def try_table(
    table: FeatureTable,
    answers: csr_array,
    judged: ValidationQueries,
    singles: dict[str, np.ndarray],
    ranker: GroupRanker,
    metric: Metric,
) -> ValidationLists:
    """Judge some queries, all of which are in the ranker's group."""
    lists = table.candidates
    perfect = lists.take(lists.among(answers)).best(metric.k)
    short = shortlist(table, ranker, metric.k)
    ceilings, fused = (
        numerators(each, answers, metric) for each in (perfect, lists.best(metric.k))
    )
    return ValidationLists(judged, short, answers, ceilings, fused, singles)


def try_block(
    block: Block,
    table: FeatureTable,
    answers: csr_array,
    judged: ValidationQueries,
    ranker: GroupRanker,
    metric: Metric,
) -> ValidationLists:
    """Judge a whole block by one ranker."""
    singles = single_scores(block, table.candidates, answers, metric)
    return try_table(table, answers, judged, singles, ranker, metric)
