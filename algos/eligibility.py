"""Which items may stand in a query's list, and the fallback that fills every list with them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from algos.data.candidates import NO_ITEM, Candidates
from algos.data.histories import Histories
from algos.data.matrices import row_lengths
from algos.data.repeats import Repeats, blocking_events
from algos.sources.base import Scorer
from algos.sources.popular import PopularityScorer


@dataclass(frozen=True)
class Eligibility:
    """The rules for one block of queries."""

    allowed: np.ndarray  # bool per item
    skip: csr_array  # per query: forbidden items, and seen ones that cannot recur
    given: csr_array | None = None  # per query: the organiser's own candidates

    @classmethod
    def of(
        cls,
        histories: Histories,
        repeats: Repeats,
        allowed: np.ndarray,
        given: csr_array | None = None,
    ) -> Eligibility:
        """Join the dataset's rules with what each history rules out."""
        skip = histories.matrix(1, blocking_events(histories.dataset, histories.events, repeats))
        forbidden = histories.dataset.rules.forbidden
        if forbidden is not None:
            skip = skip + forbidden[histories.users]
        return cls(allowed, skip, given)

    def admits(self, candidates: Candidates) -> np.ndarray:
        """Mark the entries that are allowed and not skipped."""
        return self.allowed[candidates.items] & ~candidates.among(self.skip)

    def given_lists(self) -> Candidates:
        """Return the organiser's own candidates that break no other rule, with scores of 0."""
        assert self.given is not None
        lists = Candidates.from_sparse(self.given)
        return lists.rescored(np.zeros_like(lists.scores)).take(self.admits(lists))

    def top(self, scorer: Scorer, k: int) -> Candidates:
        """Return a scorer's k best eligible items for each query, best first."""
        if self.given is None:
            return scorer.top(k, self.skip, self.allowed.astype(np.float32)).best()
        given_lists = self.given_lists()
        return given_lists.rescored(scorer.pairs(given_lists).total).best(k)

    def filled(self, ranked: Candidates, k: int, chart: np.ndarray) -> np.ndarray:
        """Return queries x k items: each ranked list, then the chart's best eligible items.

        A row ends in NO_ITEM only where fewer than k items are eligible.
        """
        lists = ranked.padded(ranked.items, k, NO_ITEM)
        short = np.flatnonzero(ranked.lengths < k)
        if self.given is not None or not len(short):
            return lists
        used = ranked.rescored(np.ones_like(ranked.scores)).as_sparse(len(chart))[short]
        rules = Eligibility(self.allowed, self.skip[short] + used)
        extra = rules.top(PopularityScorer(chart, len(short)), k)
        places = extra.places + extra.spread(row_lengths(used))
        fits = places < k
        lists[short[extra.queries[fits]], places[fits]] = extra.items[fits]
        return lists
