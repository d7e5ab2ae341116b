"""What a contest adds to a fusion: its rules, its popular items and its features."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from algos.data.arrays import Arrays
from algos.data.candidates import Candidates
from algos.data.queries import Queries
from blending.features.table import FeatureTable
from blending.retrieval.block import Block, Retrieval
from blending.retrieval.fusion import fused, reciprocal_ranks
from contest.pipeline.ranking.job import RankingJob


@dataclass(frozen=True)
class ContestSide:
    """Puts a fusion's rows before the contest's fitted sources."""

    targets: Queries
    retrieval: Retrieval
    fitted: dict[str, Arrays]
    queries: np.ndarray  # each row's, among the targets

    @classmethod
    def of(cls, job: RankingJob, users: np.ndarray, sources: Iterable[str]) -> ContestSide:
        """Fit the sources, or load them from the cache. The rules need none."""
        fold, retrieval = job.experiment.targets, job.experiment.retrieval(sources)
        steps = job.executor.fit_each(fold, retrieval.sources)
        fitted = dict(job.progress.track(steps, "Reading the contest", 1 + len(retrieval.sources)))
        return cls(fold.queries, retrieval, fitted, np.searchsorted(fold.queries.users, users))

    def block(self, rows: np.ndarray) -> Block:
        """Return the block of these rows' users."""
        return Block(self.retrieval, self.fitted, self.targets.take(self.queries[rows]))


def admitted(block: Block, lists: Candidates) -> np.ndarray:
    """Mark the items that the contest knows, and that its rules allow."""
    marks = lists.items < block.histories.dataset.n_items
    known = lists.take(marks)
    allowed = block.eligibility.admits(known)
    marks[marks] = (
        allowed if block.queries.given is None else allowed & known.among(block.queries.given)
    )
    return marks


def with_features(block: Block, table: FeatureTable) -> FeatureTable:
    """Add the features that `blend` would give the same candidates."""
    own = block.table(table.candidates)
    values = np.vstack([table.values, own.values])
    return replace(table, features=table.features + own.features, values=values)


def filled(block: Block, ranked: Candidates, k: int) -> np.ndarray:
    """Return rows x k items: the ranked lists, and then other eligible items."""
    if block.queries.given is not None:
        order = reciprocal_ranks(ranked.rescored(k - ranked.places))
        ranked = block.eligibility.top(fused([order], [1.0], block.histories.dataset.n_items), k)
    return block.filled(ranked)
