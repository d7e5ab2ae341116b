"""Turn a blend into the targets' final lists."""

import numpy as np

from algos.data.arrays import digest
from algos.data.candidates import NO_ITEM
from blending.blend import Blend
from blending.experiment import Experiment
from blending.groups import GROUPS
from blending.retrieval.block import Block
from contest.pipeline.executor import CachingExecutor
from submissions.tables.text import counted


def target_lists(experiment: Experiment, executor: CachingExecutor, blend: Blend) -> np.ndarray:
    """Return a list for each row of the submission. Only groups that changed are redone."""
    fold, cache, retrieval = experiment.targets, executor.cache, blend.retrieval
    members, groups, rankers = experiment.by_group(fold), experiment.groups, blend.rankers
    shared = (executor.key, list(retrieval.sources), retrieval.retrievers or None)
    keys = {group: digest(shared, rankers[group].key) for group in GROUPS}
    done = {group: cache.load(f"lists/{group}", keys[group]) for group in GROUPS}
    lists = np.full((len(fold.queries), retrieval.k), NO_ITEM, np.int32)
    filled = dict.fromkeys(GROUPS, 0)

    def work(block: Block) -> tuple[str, np.ndarray, np.ndarray, int]:
        group = groups.shared_by(block.histories.lengths)
        ranked = rankers[group].ranked(block, block.table())
        return group, block.queries.ids, block.filled(ranked), len(ranked.items)

    batches = [members[group] for group in GROUPS if done[group] is None]
    blocks = executor.map(work, fold, retrieval, batches, "Listing the targets", portable=True)
    for group, ids, own, n_ranked in blocks:
        lists[ids] = own
        filled[group] += int(np.count_nonzero(own != NO_ITEM)) - n_ranked
    for group, stored in done.items():
        if stored is None:
            own_arrays = {"lists": lists[members[group]], "filled": np.array(filled[group])}
            cache.store(f"lists/{group}", keys[group], own_arrays)
        else:
            lists[members[group]], filled[group] = stored["lists"], int(stored["filled"])

    if n_filled := sum(filled.values()):
        executor.progress.note(
            f"Popular items fill {counted(n_filled, 'place')} that had no candidate."
        )
    if n_short := np.count_nonzero(lists[:, -1] == NO_ITEM):
        executor.progress.note(
            f"Fewer than {retrieval.k} items are eligible for {counted(n_short, 'list')}, which "
            "come out shorter."
        )
    return lists[experiment.query_of_row]
