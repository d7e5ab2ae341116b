"""Find the item of the history that stands behind each listed item."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from algos.data.candidates import NO_ITEM, Candidates, spans, starts_of
from algos.data.histories import Histories
from algos.data.matrices import scaled
from algos.data.tags import rarity, tag_columns, tag_vectors
from algos.kernels.sparse import row_dots, values_at
from algos.sources import ask_sources, with_dependencies
from blending.retrieval.block import Block


@dataclass(frozen=True)
class Evidence:
    """Weighs every pair of a listed entry and an item of the same query's history.

    A method gives each entry's strongest such item, or NO_ITEM where none is tied to it.
    """

    block: Block
    listed: Candidates

    @cached_property
    def _history(self) -> Candidates:
        return Candidates.from_sparse(self.block.histories.seen)

    @cached_property
    def _entries(self) -> np.ndarray:
        """The listed entry of each pair."""
        owners = self._history.queries
        return spans(self.listed.indptr[owners], self.listed.lengths[owners])

    @cached_property
    def _pairs(self) -> Candidates:
        """One query for each item of a history, which holds that history's list."""
        starts = starts_of(self.listed.lengths[self._history.queries])
        return Candidates(
            starts, self.listed.items[self._entries], self.listed.scores[self._entries]
        )

    @cached_property
    def _alone(self) -> Histories:
        """Those queries' histories: the item's last event, and no other."""
        histories = self.block.histories
        codes = histories.events.pair_codes(histories.dataset.n_items)
        last = len(codes) - 1 - np.unique(codes[::-1], return_index=True)[1]
        events = replace(histories.events.take(last), user=np.arange(len(last), dtype=np.int32))
        return replace(histories, users=histories.users[self._history.queries], events=events)

    def _strongest(self, ties: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each entry's item and its tie. The lower item wins among equals."""
        strongest = np.zeros(len(self.listed.items))
        np.maximum.at(strongest, self._entries, ties)
        best = np.flatnonzero((ties > 0) & (ties == strongest[self._entries]))
        entries, first = np.unique(self._entries[best], return_index=True)
        items = np.full(len(strongest), NO_ITEM)
        items[entries] = self._history.items[self._pairs.queries[best[first]]]
        return items, strongest

    def by_source(self, source: str) -> np.ndarray:
        """Ask a source about each item alone, and count newer ones more as the sources do."""
        if not len(self._entries):
            return np.full(len(self.listed.items), NO_ITEM)
        sources = with_dependencies(self.block.retrieval.sources, [source])
        scorer = ask_sources(sources, self.block.fitted, self._alone)[source].scorer
        sample_weight = values_at(self.block.histories.weighted, self._history)
        return self._strongest(scorer.pairs(self._pairs).total * self._pairs.spread(sample_weight))[
            0
        ]

    def by_tags(self, column: str) -> tuple[np.ndarray, np.ndarray]:
        """Return also how telling the shared tags are, as `same_tag` weighs them."""
        tags = tag_columns(self.block.histories.dataset.items)[column]
        vectors = tag_vectors(tags)
        own = scaled(vectors[self._history.items], columns=rarity(tags) ** 2)
        return self._strongest(row_dots(own, vectors, self._pairs).total)

    def by_links(self) -> Iterator[tuple[str, str, np.ndarray]]:
        """Yield a link column, what the entry is to the history's item, and that item."""
        listed, held = self._pairs.items, self._pairs.spread(self._history.items)
        for column, parents in self.block.histories.dataset.items.links.items():
            above = parents[held]
            ties = {
                "parent": above == listed,
                "grandparent": (above >= 0) & (parents[above] == listed),
                "child": parents[listed] == held,
                "sibling": (above >= 0) & (parents[listed] == above),
            }
            for relation, tied in ties.items():
                yield column, relation, self._strongest(1.0 * (tied & (listed != held)))[0]
