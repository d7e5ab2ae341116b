"""Describe pooled items from the entries alone: who lists them, where, and for whom else."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from blending.ensemble.votes import MemberWeights, Pool, weighted_sum
from blending.features.table import Feature, FeatureTable

Named = Iterator[tuple[str, np.ndarray]]


def votes_in(table: FeatureTable) -> np.ndarray:
    """Return entries x items: the votes among a table's features."""
    return table.values[[each.kind == "vote" for each in table.features]]


@dataclass(frozen=True)
class Describer:
    """Holds each item's totals over all users' lists. No answer goes into them."""

    shares: np.ndarray
    users: np.ndarray  # for whom some entry lists the item
    votes: np.ndarray
    best_vote: np.ndarray
    support: np.ndarray
    firsts: np.ndarray
    users_by_entry: np.ndarray
    votes_by_entry: np.ndarray

    @classmethod
    def of(cls, pools: Iterable[Pool], standing: MemberWeights, n_items: int) -> Describer:
        """Add up every user's weighted pool."""
        shares = standing.shares / standing.shares.sum()
        users, votes, best, support, firsts = np.zeros((5, n_items))
        users_by_entry, votes_by_entry = np.zeros((2, len(shares), n_items), np.float32)
        for pool in pools:
            items, listed = pool.lists.items, pool.votes > 0
            np.maximum.at(best, items, pool.lists.scores.astype(float))
            for total, values in (
                (users, np.ones(len(items))),
                (votes, pool.lists.scores),
                (support, weighted_sum(shares, listed)),
                (firsts, weighted_sum(standing.shares, pool.votes == 1)),
                *zip(users_by_entry, listed, strict=True),
                *zip(votes_by_entry, pool.votes, strict=True),
            ):
                np.add.at(total, items, values.astype(total.dtype))
        return cls(shares, users, votes, best, support, firsts, users_by_entry, votes_by_entry)

    def table(self, pool: Pool) -> FeatureTable:
        """Describe a weighted pool."""
        support = weighted_sum(self.shares, pool.votes > 0)
        columns = [*self._together(pool, support), *self._by_entry(pool, support)]
        votes = {f"vote:entry{number}" for number in range(len(pool.votes))}
        declared = ((Feature(n, "vote" if n in votes else "fusion"), each) for n, each in columns)
        return FeatureTable.of(pool.lists, declared)

    def _together(self, pool: Pool, support: np.ndarray) -> Named:
        lists, items, vote = pool.lists, pool.lists.items, pool.lists.scores
        users, best = self.users[items], lists.spread(lists.reduce(np.maximum, vote))
        yield "vote", vote
        yield "vote:rank", lists.ranks()
        yield "vote:share", vote / best
        yield "vote:largest", pool.votes.max(axis=0)
        yield "support", support
        yield "support:rank", lists.rescored(support).ranks()
        yield "item:users", users
        yield "item:votes", self.votes[items]
        yield "item:firsts", self.firsts[items]
        yield "item:support", self.support[items] / users
        # An item that is listed for everybody says less than one that is listed for this user.
        yield "against_item:best", vote / self.best_vote[items]
        yield "against_item:total", vote / self.votes[items]
        yield "against_item:mean", vote * users / self.votes[items]
        yield "against_item:support", support * users / self.support[items]
        total = lists.spread(lists.reduce(np.add, vote))
        usual = np.exp(lists.spread(lists.reduce(np.add, vote * np.log(users))) / total)
        yield "user:items", lists.spread(lists.lengths)
        yield "user:best_vote", best
        yield "user:popularity", usual
        yield "against_user:popularity", users / usual

    def _by_entry(self, pool: Pool, support: np.ndarray) -> Named:
        lists, items = pool.lists, pool.lists.items
        for number, votes in enumerate(pool.votes):
            listed = (votes > 0).astype(np.float32)
            length, backing = (lists.reduce(np.add, own) for own in (listed, listed * support))
            to_others = self.votes_by_entry[number, items] - votes
            yield f"vote:entry{number}", votes
            yield f"entry{number}:users", listed * self.users_by_entry[number, items]
            yield f"entry{number}:usual_vote", to_others / (self.users[items] + 2)
            yield f"entry{number}:backing", listed * lists.spread(backing / np.maximum(length, 1))
        for number, scores in enumerate(pool.scores):
            yield f"scored{number}:score", scores
            yield f"scored{number}:share", lists.rescored(scores).shares()
