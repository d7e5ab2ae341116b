"""What each entry's vote for an item is worth, judged without any answers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from algos.data.candidates import Candidates, spans, starts_of

# Shares of their top items that two entries have in common. Honest rivals often reach the first.
_INDEPENDENT, _COPY = 0.5, 0.9
_SCORES_SAMPLED = 10_000
_TINY = 1e-6


@dataclass(frozen=True)
class Member:
    """One file's lists in its own order, scored by their votes. The rest has a value per item."""

    lists: Candidates
    places: np.ndarray  # from 0; an empty field or a repeat has taken up a place too
    ranks: np.ndarray  # the first place of the items that it ties with
    scores: np.ndarray | None = None  # the file's own, as their quantile among all of them

    @classmethod
    def of(
        cls,
        lists: Candidates,
        places: np.ndarray,
        ties: np.ndarray,
        scores: np.ndarray | None = None,
    ) -> Member:
        """Give place p, from 1, a vote of 1 / p: the chance of a hit falls about that fast.

        `ties` marks the items that tie with the one before. Those share their votes equally.
        """
        starts = ~ties | (lists.places == 0)
        run = np.cumsum(starts) - 1
        votes = (np.bincount(run, 1 / (places + 1)) / np.bincount(run))[run]
        if scores is not None:
            some = np.sort(scores)[:: 1 + len(scores) // _SCORES_SAMPLED]
            scores = (np.searchsorted(some, scores, "right") / len(some)).astype(np.float32)
        return cls(lists.rescored(votes), places, places[starts][run], scores)

    def of_users(self, users: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return where these users' items are, and for each the user's position in `users`."""
        lengths = self.lists.lengths[users]
        return spans(self.lists.indptr[users], lengths), np.repeat(np.arange(len(users)), lengths)


@dataclass(frozen=True)
class Pool:
    """All the items that some entry lists for a block of users. The rest is entries x those."""

    lists: Candidates
    votes: np.ndarray  # 0 where the entry does not list the item
    leading: np.ndarray  # whether it is in the entry's top k
    scores: np.ndarray  # for the entries that have scores

    @classmethod
    def of(cls, entries: Sequence[Member], users: np.ndarray, k: int) -> Pool:
        """Gather the users' lists."""
        rows, owners = zip(*(entry.of_users(users) for entry in entries), strict=True)
        codes = [
            owner << 32 | entry.lists.items[own]
            for entry, own, owner in zip(entries, rows, owners, strict=True)
        ]
        pairs, columns = np.unique(np.concatenate(codes), return_inverse=True)
        votes, scores = np.zeros((2, len(entries), len(pairs)), np.float32)
        leading = np.zeros(votes.shape, bool)
        split = np.split(columns, np.cumsum([len(own) for own in rows])[:-1])
        for number, (entry, own, at) in enumerate(zip(entries, rows, split, strict=True)):
            votes[number, at], leading[number, at] = entry.lists.scores[own], entry.ranks[own] < k
            if entry.scores is not None:
                scores[number, at] = entry.scores[own]
        starts = starts_of(np.bincount(pairs >> 32, minlength=len(users)))
        lists = Candidates(starts, (pairs & 0xFFFFFFFF).astype(np.int32), votes.sum(axis=0))
        return cls(lists, votes, leading, scores[[each.scores is not None for each in entries]])

    def take(self, columns: np.ndarray) -> Pool:
        """Keep the items that a mask selects, or that positions grouped by user name."""
        parts = (part[:, columns] for part in (self.votes, self.leading, self.scores))
        return Pool(self.lists.take(columns), *parts)

    def weighted(self, weights: np.ndarray) -> Pool:
        """Score each item by the weighted sum of its votes."""
        lists = self.lists.rescored(weighted_sum(weights, self.votes))
        return Pool(lists, self.votes, self.leading, self.scores)


@dataclass(frozen=True)
class MemberWeights:
    """How the entries stand to one another."""

    likeness: np.ndarray  # entries x entries: 0 for independent ones, up to 1 for copies
    weights: np.ndarray  # they add up to 1

    @property
    def shares(self) -> np.ndarray:
        """How much of an opinion of its own each entry is: 1/n for each of n copies."""
        return 1 / self.likeness.sum(axis=1)


def weighted_sum(weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return weights @ rows without BLAS, whose last digit depends on a column's neighbours."""
    return (weights[:, None] * rows).sum(axis=0)


def standing(pool: Pool) -> MemberWeights:
    """Weigh each entry by its reliability, and let near-copies share one weight.

    Independent entries agree only through what is true, so their agreement is taken as the
    product of their reliabilities (Spearman's one-factor model). A copy vouches for nothing.
    """
    lists = pool.lists
    covers = np.array([lists.spread(lists.reduce(np.add, own) > 0) for own in pool.votes])
    overlap, agreement = (_cosines(rows, covers) for rows in (pool.leading, pool.votes))
    likeness = np.clip((overlap - _INDEPENDENT) / (_COPY - _INDEPENDENT), 0, 1)
    np.fill_diagonal(likeness, 1)
    shares, reliability = 1 / likeness.sum(axis=1), np.ones(len(likeness))
    say = (1 - likeness) * shares
    for _ in range(50):
        fitted = ((say * agreement) @ reliability + _TINY) / (say @ reliability**2 + _TINY)
        reliability = np.sqrt(reliability * fitted)
    weights = shares * reliability
    return MemberWeights(likeness, weights / weights.sum())


def _cosines(rows: np.ndarray, covers: np.ndarray) -> np.ndarray:
    """Compare each two entries over the users that both have lists for."""
    rows = rows.astype(float)
    sizes = rows**2 @ covers.T
    return rows @ rows.T / (np.sqrt(sizes * sizes.T) + _TINY)
