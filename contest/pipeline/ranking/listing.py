"""Turn a blend into the targets' final lists."""

from collections.abc import Sequence

import numpy as np

from algos.data.arrays import digest
from algos.data.candidates import NO_ITEM
from blending.blend import Blend
from blending.experiment import Experiment
from blending.groups import GROUPS
from blending.retrieval.block import Block
from contest.pipeline.executor import CachingExecutor
from submissions.tables.text import counted


def query_lists(
    experiment: Experiment, executor: CachingExecutor, blends: Sequence[Blend]
) -> np.ndarray:
    """Return targets x blends x k items, describing each candidate once for all the blends.

    They must retrieve alike. Only groups that changed are redone.
    """
    fold, cache, retrieval = experiment.targets, executor.cache, blends[0].retrieval
    members, groups = experiment.by_group(fold), experiment.groups
    rankers = {group: [blend.rankers[group] for blend in blends] for group in GROUPS}
    shared = (executor.key, list(retrieval.sources), retrieval.retrievers or None)
    keys = {group: digest(shared, [each.key for each in rankers[group]]) for group in GROUPS}
    done = {group: cache.load(f"lists/{group}", keys[group]) for group in GROUPS}
    lists = np.full((len(fold.queries), len(blends), retrieval.k), NO_ITEM, np.int32)
    filled = dict.fromkeys(GROUPS, 0)

    def work(block: Block) -> tuple[str, np.ndarray, np.ndarray, int]:
        group, table = groups.shared_by(block.histories.lengths), block.table()
        ranked = [each.ranked(block, table) for each in rankers[group]]
        own = np.stack([block.filled(each) for each in ranked], axis=1)
        return group, block.queries.ids, own, sum(len(each.items) for each in ranked)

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
    if n_short := np.count_nonzero(lists[..., -1] == NO_ITEM):
        executor.progress.note(
            f"Fewer than {retrieval.k} items are eligible for {counted(n_short, 'list')}, which "
            "come out shorter."
        )
    return lists
