"""The block step: from fitted sources and a block of histories to candidates with features."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

from algos.data.arrays import Arrays, section
from algos.data.candidates import Candidates
from algos.data.histories import Histories
from algos.data.queries import Queries
from algos.data.repeats import Repeats
from algos.eligibility import Eligibility
from algos.sources import Sources, ask_sources
from algos.sources.base import Signal
from blending.features.items import CATALOGUE
from blending.features.pairs import list_features, pair_features
from blending.features.table import FeatureTable
from blending.retrieval.fusion import fused, reciprocal_ranks


@dataclass(frozen=True)
class Retrieval:
    """How candidates are made. It is the same for hold-outs and for targets."""

    sources: Sources
    repeats: Repeats
    k: int
    proposals: int  # how many items each signal retrieves
    depth: int  # how many of their union are kept
    # Each retrieving signal's weight in the union. None: all that can retrieve, equally.
    retrievers: Mapping[str, float] | None = None


@dataclass(frozen=True)
class Block:
    """A block of queries before fitted sources. It touches no file and no global."""

    retrieval: Retrieval
    fitted: Mapping[str, Arrays]
    queries: Queries

    @property
    def histories(self) -> Histories:
        """What the queries may see."""
        return self.queries.histories

    @property
    def answers(self) -> csr_array:
        """A hold-out's labels, as queries x items."""
        return self.queries.answers

    @property
    def main_tags(self) -> Arrays:
        """Each item's one tag in the columns that diversity reads."""
        return section(self.catalogue, "main_tag")

    @property
    def catalogue(self) -> Arrays:
        """What the training set says about each item."""
        return self.fitted[CATALOGUE]

    @cached_property
    def eligibility(self) -> Eligibility:
        """Which items each query may be given."""
        allowed = self.catalogue["allowed"]
        return Eligibility.of(self.histories, self.retrieval.repeats, allowed, self.queries.given)

    @cached_property
    def signals(self) -> dict[str, Signal]:
        """Every source's signals."""
        return ask_sources(self.retrieval.sources, self.fitted, self.histories)

    @property
    def listed_signals(self) -> dict[str, Signal]:
        """The signals that count as sources in their own right."""
        return {name: each for name, each in self.signals.items() if each.listed}

    def retrieved(self, name: str) -> Candidates:
        """Return one signal's best items, or the organiser's, scored by reciprocal rank."""
        scorer, rules = self.signals[name].scorer, self.eligibility
        if self.queries.given is not None:
            return reciprocal_ranks(rules.top(scorer, self.histories.dataset.n_items))
        best = scorer.top(self.retrieval.proposals, rules.skip, self.catalogue["prior"])
        return reciprocal_ranks(best)

    def union(
        self, proposals: Mapping[str, Candidates], weights: Mapping[str, float]
    ) -> Candidates:
        """Return the best of the signals' weighted lists, best first, scored by rank fusion."""
        n_items = self.histories.dataset.n_items
        union = fused([proposals[name] for name in weights], list(weights.values()), n_items)
        if self.queries.given is not None:
            return self.eligibility.top(union, n_items)
        return union.top(self.retrieval.depth).best()

    @property
    def retrievers(self) -> Mapping[str, float]:
        """The weight of each signal that retrieves candidates."""
        offered = {name: 1.0 for name, signal in self.signals.items() if signal.retrieves}
        return self.retrieval.retrievers or offered

    def candidates(self) -> Candidates:
        """Return the union of the retrievers' items."""
        return self.union({name: self.retrieved(name) for name in self.retrievers}, self.retrievers)

    def table(
        self, candidates: Candidates | None = None, entries: np.ndarray | None = None
    ) -> FeatureTable:
        """Describe the block's candidates, or the given ones; only those at `entries` if given."""
        whole = self.candidates() if candidates is None else candidates
        kept, relative = whole, list_features(whole, self.signals)
        if entries is not None:
            kept, relative = whole.take(entries), ((f, each.take(entries)) for f, each in relative)
        own = pair_features(kept, self.histories, self.fitted, bool(self.retrieval.repeats))
        return FeatureTable.of(kept, chain(relative, own))

    def table_of_positives(self, candidates: Candidates | None = None) -> FeatureTable:
        """Like `table`, but only for queries with an answer among their candidates."""
        lists = self.candidates() if candidates is None else candidates
        return self.table(with_a_positive(lists, self.answers))

    def filled(self, ranked: Candidates) -> np.ndarray:
        """Return queries x k items: the ranked lists, and then popular items that are eligible."""
        return self.eligibility.filled(ranked, self.retrieval.k, self.catalogue["chart"])


def with_a_positive(candidates: Candidates, answers: csr_array) -> Candidates:
    """Empty the lists that hold no answer.

    Such a query teaches nothing and scores 0 in any order, and it is often every second one.
    """
    found = candidates.reduce(np.logical_or, candidates.among(answers))
    return candidates.take(candidates.spread(found))
