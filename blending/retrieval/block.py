"""The block step: from fitted sources and a block of histories to candidates with features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

from algos.data.arrays import Arrays
from algos.data.candidates import Candidates
from algos.data.histories import Histories
from algos.eligibility import Eligibility, Repeats
from algos.sources import Sources, ask_sources
from algos.sources.base import Signal
from blending.features.items import CATALOGUE
from blending.features.pairs import (
    context_features,
    filter_features,
    item_features,
    signal_features,
)
from blending.retrieval.fusion import fused, reciprocal_ranks

# Stands in for NaN. It is below every real value, so a tree can split the unknown off.
UNKNOWN = np.float32(-1e30)


@dataclass(frozen=True)
class Retrieval:
    """How candidates are made. It is the same for hold-outs and for targets."""

    plan: Sources
    repeats: Repeats
    k: int
    proposals: int  # how many items each signal proposes
    depth: int  # how many of their union are kept
    # Each proposing signal's weight in the union. None: all that offer to propose, equally.
    retrievers: Mapping[str, float] | None = None


@dataclass(frozen=True)
class FeatureTable:
    """Candidates, scored by rank fusion, and their features as names x entries."""

    candidates: Candidates
    names: tuple[str, ...]
    features: np.ndarray

    def rows_of(self, names: Sequence[str]) -> np.ndarray:
        """Return where the named features are."""
        places = {name: place for place, name in enumerate(self.names)}
        return np.array([places[name] for name in names], np.int64)

    @classmethod
    def stack(cls, parts: Sequence[FeatureTable]) -> FeatureTable:
        """Join one or more blocks of queries."""
        features = np.concatenate([part.features for part in parts], axis=1)
        return cls(Candidates.stack([part.candidates for part in parts]), parts[0].names, features)

    def columns(self, names: Sequence[str]) -> FeatureTable:
        """Keep the named features."""
        return FeatureTable(self.candidates, tuple(names), self.features[self.rows_of(names)])

    def of_queries(self, run: slice) -> FeatureTable:
        """Keep the queries from `run.start` up to `run.stop`."""
        starts = self.candidates.indptr
        features = np.ascontiguousarray(self.features[:, starts[run.start] : starts[run.stop]])
        return FeatureTable(self.candidates.of_queries(run), self.names, features)

    def take(self, entries: np.ndarray) -> FeatureTable:
        """Keep the entries at these positions, which must be grouped by query."""
        return FeatureTable(
            self.candidates.take(entries), self.names, self.features.take(entries, axis=1)
        )


@dataclass(frozen=True)
class Block:
    """A block of queries before fitted sources. It touches no file and no global."""

    retrieval: Retrieval
    fitted: Mapping[str, Arrays]
    histories: Histories
    only: csr_array | None = None  # each query's own candidates, where the organiser gives them

    @property
    def catalogue(self) -> Arrays:
        """What the training set says about each item."""
        return self.fitted[CATALOGUE]

    @cached_property
    def eligibility(self) -> Eligibility:
        """Which items each query may be given."""
        allowed = self.catalogue["allowed"]
        return Eligibility.of(self.histories, self.retrieval.repeats, allowed, self.only)

    @cached_property
    def signals(self) -> dict[str, Signal]:
        """Every planned source's signals."""
        return ask_sources(self.retrieval.plan, self.fitted, self.histories)

    @property
    def listed_signals(self) -> dict[str, Signal]:
        """The signals that count as sources in their own right."""
        return {name: each for name, each in self.signals.items() if each.listed}

    def retrieved(self, name: str) -> Candidates:
        """Return one signal's best items, or the organiser's, scored by reciprocal rank."""
        scorer, rules = self.signals[name].scorer, self.eligibility
        if self.only is not None:
            return reciprocal_ranks(rules.top(scorer, self.histories.dataset.n_items))
        best = scorer.top(self.retrieval.proposals, rules.skip, self.catalogue["prior"])
        return reciprocal_ranks(best)

    def union(
        self, proposals: Mapping[str, Candidates], weights: Mapping[str, float]
    ) -> Candidates:
        """Return the best of the weighted proposals, best first, scored by rank fusion."""
        n_items = self.histories.dataset.n_items
        union = fused([proposals[name] for name in weights], list(weights.values()), n_items)
        if self.only is not None:
            return self.eligibility.top(union, n_items)
        return union.top(self.retrieval.depth).best()

    @property
    def retrievers(self) -> Mapping[str, float]:
        """The weight of each signal that proposes candidates."""
        offered = {name: 1.0 for name, signal in self.signals.items() if signal.retrieves}
        return self.retrieval.retrievers or offered

    def candidates(self) -> Candidates:
        """Return the union of the proposers' items."""
        return self.union({name: self.retrieved(name) for name in self.retrievers}, self.retrievers)

    def table_for(self, answers: csr_array, candidates: Candidates | None = None) -> FeatureTable:
        """Like `table`, but only for queries with an answer among their candidates."""
        return self.table(
            with_a_positive(self.candidates() if candidates is None else candidates, answers)
        )

    def table(
        self, candidates: Candidates | None = None, entries: np.ndarray | None = None
    ) -> FeatureTable:
        """Describe the block's candidates, or the given ones; only those at `entries` if given."""
        whole = self.candidates() if candidates is None else candidates
        kept = whole if entries is None else whole.take(entries)
        histories, catalogue = self.histories, self.catalogue
        # These compare an entry with the rest of its list, so they need all of it.
        relative = chain(
            [("fusion:score", whole.scores), ("fusion:rank", whole.ranks())],
            signal_features(whole, self.signals),
        )
        columns = dict(
            chain(
                relative if entries is None else ((n, each.take(entries)) for n, each in relative),
                item_features(kept, self.fitted),
                filter_features(kept, histories, catalogue),
                context_features(kept, histories, catalogue, bool(self.retrieval.repeats)),
            )
        )
        features = np.empty((len(columns), len(kept.items)), np.float32)
        for row, values in zip(features, columns.values(), strict=True):
            np.fmax(values, UNKNOWN, out=row, casting="unsafe")
        return FeatureTable(kept, tuple(columns), features)


def with_a_positive(candidates: Candidates, answers: csr_array) -> Candidates:
    """Empty the lists that hold no answer.

    Such a query teaches nothing and scores 0 in any order, and it is often every second one.
    """
    found = candidates.reduce(np.logical_or, candidates.among(answers))
    return candidates.take(candidates.spread(found))
