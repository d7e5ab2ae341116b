"""Rank the entries' pooled items, a block of rows at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from algos.data.candidates import NO_ITEM, Candidates
from algos.data.matrices import row_lengths
from algos.parallel import blocks, ordered_map
from blending.ensemble.features import Describer
from blending.ensemble.ranker import Ranker
from blending.ensemble.votes import Member, MemberWeights, Pool, standing
from blending.features.table import FeatureTable
from blending.rankers.sampling import TrainingRows
from blending.retrieval.block import Block
from contest.commands.fuse.contest_side import ContestSide, admitted, filled, with_features
from contest.commands.fuse.request import FOLDS, Request

_ITEMS_PER_BLOCK = 100_000
_VOTES_COMPARED = 20_000_000
_MOST_TRAINING_ITEMS = 1_000_000
NO_FOLD = -1


@dataclass(frozen=True)
class Fusion:
    """Entries over the same rows. Every pass goes over fixed blocks, so threads change nothing."""

    entries: Sequence[Member]
    k: int
    n_items: int
    request: Request
    side: ContestSide | None

    @cached_property
    def rows(self) -> np.ndarray:
        """All rows. They are in hash order, so the first are a fair sample."""
        return np.arange(len(self.entries[0].lists))

    @cached_property
    def _items_per_row(self) -> int:
        return 1 + sum(len(entry.places) for entry in self.entries) // len(self.rows)

    @property
    def _depth(self) -> int:
        """How many of a row's items are worth describing."""
        return max(100, 5 * self.k)

    @cached_property
    def standing(self) -> MemberWeights:
        """The entries' weights without a key."""
        size = 1 + _VOTES_COMPARED // (self._items_per_row * len(self.entries))
        return self.request.weighed(standing(Pool.of(self.entries, self.rows[:size], self.k)))

    @cached_property
    def _describer(self) -> Describer:
        pools = map(self._pool, self._blocks(self.rows))
        return Describer.of(pools, self.standing, self.n_items)

    def _blocks(self, rows: np.ndarray) -> list[np.ndarray]:
        return [rows[at] for at in blocks(len(rows), 1 + _ITEMS_PER_BLOCK // self._items_per_row)]

    def _map[Result](
        self, work: Callable[[np.ndarray], Result], parts: Sequence[np.ndarray], label: str
    ) -> Iterator[Result]:
        steps = ordered_map(work, parts, self.request.options.threads)
        return self.request.progress.track(steps, label, len(parts))

    def _pool(self, rows: np.ndarray) -> Pool:
        return Pool.of(self.entries, rows, self.k).weighted(self.standing.weights)

    def _shortlist(self, rows: np.ndarray) -> tuple[Pool, Block | None, int]:
        """Return the best items that the rules allow, and how many they did not."""
        pool, block, n_barred = self._pool(rows), None, 0
        if self.side is not None:
            block = self.side.block(rows)
            allowed = admitted(block, pool.lists)
            pool, n_barred = pool.take(allowed), int((~allowed).sum())
        return pool.take(pool.lists.order(self._depth)), block, n_barred

    def _table(self, pool: Pool, block: Block | None) -> FeatureTable:
        table = self._describer.table(pool)
        return table if block is None else with_features(block, table)

    def teaching(self, answers: csr_array) -> np.ndarray:
        """Return the rows with an answer on their shortlist, as many as are worth learning from."""

        def found(rows: np.ndarray) -> np.ndarray:
            lists = self._shortlist(rows)[0].lists
            return rows[lists.reduce(np.logical_or, lists.among(answers[rows]))]

        rows = np.concatenate(list(map(found, self._blocks(np.flatnonzero(row_lengths(answers))))))
        return rows[: _MOST_TRAINING_ITEMS // min(self._items_per_row, self._depth)]

    def learn(self, answers: csr_array, rows: np.ndarray, folds: np.ndarray) -> list[Ranker]:
        """Return, for each fold, a ranker that has learned from the other folds' `rows`."""
        self._describer  # noqa: B018  (made once, before the threads would each make it)

        def sample(own: np.ndarray) -> TrainingRows:
            table = self._table(*self._shortlist(own)[:2])
            labels = table.candidates.among(answers[own])
            return TrainingRows.of(table, labels, row_lengths(answers[own]), None)

        parts = self._by_fold(rows, folds)
        samples = list(self._map(sample, parts, "Describing the key's users"))

        def without(fold: int) -> Ranker:
            others = [
                each for each, own in zip(samples, parts, strict=True) if folds[own[0]] != fold
            ]
            return Ranker.learn(others, self.request.options.seed + fold)

        rankers = ordered_map(without, range(FOLDS), self.request.options.threads)
        return list(self.request.progress.track(rankers, "Learning", FOLDS))

    def _by_fold(self, rows: np.ndarray, folds: np.ndarray) -> list[np.ndarray]:
        groups = (rows[folds[rows] == fold] for fold in np.unique(folds[rows]))
        return [part for group in groups for part in self._blocks(group)]

    def lists(self, rankers: Sequence[Ranker], folds: np.ndarray) -> tuple[np.ndarray, int, int]:
        """Return rows x k items, how many items the rules barred, and how many places were filled.

        A row in a fold gets that fold's ranker, any other the mean of all; with none, the vote.
        """

        def work(rows: np.ndarray) -> tuple[np.ndarray, int, int]:
            pool, block, n_barred = self._shortlist(rows)
            ranked: Candidates = pool.lists
            if rankers and len(ranked.items):
                fold, table = folds[rows[0]], self._table(pool, block)
                own = rankers if fold == NO_FOLD else [rankers[fold]]
                ranked = ranked.rescored(np.sum([each.scores(table) for each in own], axis=0))
            ranked = ranked.best(self.k)
            if block is None:
                return ranked.padded(ranked.items, self.k, NO_ITEM), 0, 0
            lists = filled(block, ranked, self.k)
            return lists, n_barred, int(np.count_nonzero(lists != NO_ITEM)) - len(ranked.items)

        parts = self._by_fold(self.rows, folds)
        lists, n_barred, n_filled = zip(*self._map(work, parts, "Fusing"), strict=True)
        return np.vstack(lists)[np.argsort(np.concatenate(parts))], sum(n_barred), sum(n_filled)
