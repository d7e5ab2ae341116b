"""Score lists against a hold-out's answers, for the baselines and for a ranker."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.sparse import csr_array

from algos.data.candidates import NO_ITEM, Candidates
from algos.data.matrices import row_lengths
from algos.sources.base import Signal
from algos.splits.folds import Holdout
from blending.features.table import FeatureTable
from blending.rankers.group_ranker import DIVERSITY_PREFIX, reranked
from blending.rankers.strengths import learn_strengths
from blending.retrieval.block import Block
from blending.validation.result import Validation, ValidationQueries
from blending.validation.unobserved_positives import UnobservedPositives, as_in_the_test
from submissions.evaluation.metrics import Metric


def fractions(
    ranked: Candidates, answers: csr_array, metric: Metric
) -> tuple[np.ndarray, np.ndarray]:
    """Return each query's numerator and denominator, for lists that are best first."""
    ranked = ranked.take(ranked.places < metric.k)
    hits = ranked.padded(ranked.among(answers), metric.k, False)
    return metric.per_user(hits, row_lengths(answers))


def numerators(ranked: Candidates, answers: csr_array, metric: Metric) -> np.ndarray:
    """Return each query's part of the score, for lists that are best first."""
    return fractions(ranked, answers, metric)[0]


def found_alone(found: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """From each list's mask over the answers, mark those that no other list holds."""
    is_rare = np.sum(list(found.values()), axis=0) == 1
    return {name: own & is_rare for name, own in found.items()}


def best_items(lists: Candidates, k: int) -> np.ndarray:
    """Return queries x k items, best first."""
    best = lists.best(k)
    return best.padded(best.items, k, NO_ITEM)


def validation_queries(holdout: Holdout, ids: np.ndarray, metric: Metric) -> ValidationQueries:
    """Describe some of a hold-out's queries for the estimator."""
    no_hits = np.zeros((len(ids), 1), bool)
    return ValidationQueries(
        users=holdout.queries.users[ids],
        holdouts=np.full(len(ids), holdout.number),
        lengths=holdout.queries.lengths[ids],
        as_targets=holdout.as_targets[ids],
        fitness=holdout.fitness[ids],
        unreachable=holdout.unreachable[ids],
        active_shares=np.full(len(ids), holdout.active_share),
        denominators=metric.per_user(no_hits, row_lengths(holdout.answers)[ids])[1],
    )


def baselines(
    block: Block, lists: Candidates, queries: ValidationQueries, metric: Metric
) -> Validation:
    """Score a block's candidates under all that is not learned. Rank fusion is the ranker."""

    def score(ranked: Candidates) -> np.ndarray:
        return numerators(ranked, block.answers, metric)

    def alone(signal: Signal) -> Candidates:
        if signal.retrieves:
            return block.eligibility.top(signal.scorer, metric.k)
        scores = signal.scorer.pairs(lists).total
        return lists.rescored(scores).take(scores > 0).best(metric.k)

    fused = score(lists.best(metric.k))
    return Validation(
        queries=queries,
        numerators=fused,
        corrected=fused,
        ceilings=score(lists.take(lists.among(block.answers)).best(metric.k)),
        fused=fused,
        lists=best_items(lists, metric.k),
        singles={name: score(alone(signal)) for name, signal in block.listed_signals.items()},
    )


@dataclass(frozen=True)
class Shortlists:
    """One ranker's shortlists for validation queries, before the filters and diversity."""

    table: FeatureTable
    answers: csr_array
    baselines: Validation

    def validated(
        self,
        start: Mapping[str, float],
        tags: Mapping[str, np.ndarray],
        metric: Metric,
        unobserved: UnobservedPositives | None,
        *,
        learn: bool,
    ) -> tuple[dict[str, float], Validation]:
        """Return the strengths to keep, learned from `start` or as they are, and the result.

        Each half of the users is scored under strengths learned on the other half, so the
        estimate owes nothing to having chosen them.
        """
        queries, names = self.baselines.queries, [each.subject for each in self.table.features]
        names += [DIVERSITY_PREFIX + column for column in tags]

        @cache
        def cached_gains(levels: tuple[float, ...]) -> np.ndarray:
            lists = reranked(self.table, dict(zip(names, levels, strict=True)), tags, metric.k)
            return numerators(lists, self.answers, metric)

        def gains(strengths: Mapping[str, float]) -> np.ndarray:
            return cached_gains(tuple(strengths.get(name, 1.0) for name in names))

        def items(strengths: Mapping[str, float]) -> np.ndarray:
            return best_items(reranked(self.table, strengths, tags, metric.k), metric.k)

        if learn:
            odd = np.unique(queries.users, return_inverse=True)[1] % 2 == 1
            from_odd, from_even, strengths = (
                learn_strengths(gains, names, start, half) for half in (odd, ~odd, odd | ~odd)
            )
            scores = np.where(odd, gains(from_even), gains(from_odd))
            lists = np.where(odd[:, None], items(from_even), items(from_odd))
        else:
            strengths, scores, lists = dict(start), gains(start), items(start)
        # A query with no answer among its candidates was never ranked, so fusion's list stands in.
        lists = np.where(lists[:, :1] == NO_ITEM, self.baselines.lists, lists)
        corrected, longest = scores, int(self.table.candidates.lengths.max(initial=0))
        if longest and (unobserved or queries.unreachable.any()):
            ranked = reranked(self.table, strengths, tags, longest)
            tested = as_in_the_test(ranked, self.answers, metric, unobserved, queries.unreachable)
            corrected = scores - numerators(ranked, self.answers, metric) + tested
        return strengths, replace(
            self.baselines, numerators=scores, corrected=corrected, lists=lists
        )
