"""Give each of a top-N contest's own candidates its chance of being an answer."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from algos.data.candidates import Candidates
from algos.kernels.sparse import values_at
from algos.splits.folds import Holdout
from blending.blend import Blend
from blending.experiment import Experiment
from blending.features.table import FeatureTable
from blending.rankers.calibration import Calibration
from blending.rankers.group_ranker import GroupRanker, reranked
from blending.retrieval.block import Block

_QUERIES = 2000  # of each hold-out, for the calibration


def _scored(block: Block, ranker: GroupRanker) -> Candidates:
    """Return all the candidates under log scores that keep the order of the final lists."""
    short = ranker.scored(block.table())
    lists = reranked(
        short, ranker.strengths, block.main_tags, int(short.candidates.lengths.max(initial=1))
    )
    return lists.rescored(np.log(np.maximum(lists.scores, 1e-30)))


def _calibration(experiment: Experiment, blend: Blend) -> Calibration:
    def work(block: Block) -> tuple[Candidates, np.ndarray]:
        group = experiment.groups.shared_by(block.histories.lengths)
        lists = _scored(block, blend.as_validated(group))
        return lists, lists.among(block.answers)

    def blocks(holdout: Holdout) -> Iterator[tuple[Candidates, np.ndarray]]:
        drawn = np.flatnonzero(holdout.is_validation)
        wanted = np.isin(holdout.queries.ids, drawn[:: 1 + len(drawn) // _QUERIES])
        batches = experiment.by_group(holdout, wanted).values()
        yield from experiment.executor.map(work, holdout, blend.retrieval, batches, "Calibrating")

    if not (parts := [part for holdout in experiment.holdouts for part in blocks(holdout)]):
        return Calibration.softmax()
    lists, labels = (
        Candidates.stack([each for each, _ in parts]),
        np.concatenate([y for _, y in parts]),
    )
    return Calibration.fit(FeatureTable.of(lists, ()), lists.scores, labels, None)


def candidate_chances(experiment: Experiment, blend: Blend) -> np.ndarray:
    """Return a chance for each candidate of each target row; 0 if the rules bar it."""
    calibration, fold = _calibration(experiment, blend), experiment.targets
    only = fold.dataset.rules.only
    assert only is not None

    def work(block: Block) -> tuple[np.ndarray, ...]:
        lists = _scored(block, blend.rankers[experiment.groups.shared_by(block.histories.lengths)])
        chances = calibration.chances(FeatureTable.of(lists, ()), lists.scores)
        return chances.astype(np.float32), lists.spread(block.queries.ids), lists.items

    batches = experiment.by_group(fold).values()
    parts = experiment.executor.map(work, fold, blend.retrieval, batches, "Scoring the targets")
    chances, *pairs = map(np.concatenate, zip(*parts, strict=True))
    by_query = csr_array((chances, pairs), shape=(len(fold.queries), fold.dataset.n_items))
    rows = experiment.query_of_row
    return values_at(by_query[rows], Candidates.from_sparse(only[fold.queries.users[rows]]))
