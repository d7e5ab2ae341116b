"""What a contest adds to a fusion: its rules, its popular items and its features."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from algos.data.arrays import Arrays
from algos.data.candidates import Candidates
from blending.retrieval.block import Block, FeatureTable, Retrieval
from blending.retrieval.fusion import fused, reciprocal_ranks
from contest.pipeline.ranking.job import RankingJob
from contest.pipeline.ranking.stage import Stage


@dataclass(frozen=True)
class ContestSide:
    """Puts a fusion's rows before the contest's fitted sources."""

    stage: Stage
    retrieval: Retrieval
    fitted: dict[str, Arrays]
    queries: np.ndarray  # each row's, in the stage

    @classmethod
    def of(cls, job: RankingJob, users: np.ndarray, sources: Iterable[str]) -> ContestSide:
        """Fit the sources, or load them from the cache. The rules need none."""
        stage, retrieval = job.stages.real, job.setup.retrieval(sources)
        steps = stage.fit_each(retrieval.plan)
        fitted = dict(job.progress.track(steps, "Reading the contest", 1 + len(retrieval.plan)))
        return cls(stage, retrieval, fitted, np.searchsorted(stage.queries.users, users))

    def block(self, rows: np.ndarray) -> Block:
        """Return the block of these rows' users."""
        return self.stage.block(self.retrieval, self.fitted, self.queries[rows])


def admitted(block: Block, lists: Candidates) -> np.ndarray:
    """Mark the items that the contest knows, and that its rules allow."""
    marks = lists.items < block.histories.dataset.n_items
    known = lists.take(marks)
    allowed = block.eligibility.admits(known)
    marks[marks] = allowed if block.only is None else allowed & known.among(block.only)
    return marks


def with_features(block: Block, table: FeatureTable) -> FeatureTable:
    """Add the features that `blend` would give the same candidates."""
    own = block.table(table.candidates)
    features = np.vstack([table.features, own.features])
    return replace(table, names=(*table.names, *own.names), features=features)


def filled(block: Block, ranked: Candidates, k: int) -> np.ndarray:
    """Return rows x k items: the ranked lists, and then other eligible items."""
    if block.only is not None:
        order = reciprocal_ranks(ranked.rescored(k - ranked.places))
        ranked = block.eligibility.top(fused([order], [1.0], block.histories.dataset.n_items), k)
    return block.eligibility.filled(ranked, k, block.catalogue["chart"])
