"""Turn a blend into the targets' final lists."""

import numpy as np

from algos.data.candidates import NO_ITEM
from blending.features.items import section
from blending.groups import GROUPS
from blending.rankers.group_ranker import GroupRanker, finish, shortlist
from blending.retrieval.block import Block, Retrieval
from contest.pipeline.ranking.blend import Blend, ranker_key
from contest.pipeline.ranking.stages import Stages
from contest.storage.cache import digest
from submissions.tables.text import counted


def block_lists(block: Block, ranker: GroupRanker) -> tuple[np.ndarray, int]:
    """Return queries x k items, and how many places the fallback filled."""
    k, catalogue = block.retrieval.k, block.catalogue
    short = shortlist(block.table(), ranker, k)
    ranked = finish(short, ranker.strengths, section(catalogue, "main_tag"), k)
    lists = block.eligibility.filled(ranked, k, catalogue["chart"])
    return lists, int(np.count_nonzero(lists != NO_ITEM)) - len(ranked.items)


def target_lists(stages: Stages, retrieval: Retrieval, blend: Blend) -> np.ndarray:
    """Return a list for each row of the submission. Only groups that changed are redone."""
    stage, cache = stages.real, stages.cache
    membership = stages.setup.groups.of(stage.queries.lengths)
    keys = {
        group: digest(blend.key, blend.retrievers, ranker_key(blend.rankers[group]))
        for group in GROUPS
    }
    done = {group: cache.load(f"lists/{group}", keys[group]) for group in GROUPS}
    members = {group: np.flatnonzero(membership == place) for place, group in enumerate(GROUPS)}
    stale = [group for group in GROUPS if done[group] is None]
    lists = np.full((len(membership), retrieval.k), NO_ITEM, np.int32)
    filled, rankers = dict.fromkeys(GROUPS, 0), blend.rankers

    def work(block: Block, queries: np.ndarray) -> tuple[str, np.ndarray, np.ndarray, int]:
        group = GROUPS[membership[queries[0]]]
        return group, queries, *block_lists(block, rankers[group])

    batches, label = [members[group] for group in stale], "Listing the targets"
    for group, queries, own, n_filled in stage.map(work, retrieval, batches, label, portable=True):
        lists[queries] = own
        filled[group] += n_filled
    for group, stored in done.items():
        if stored is None:
            own_arrays = {"lists": lists[members[group]], "filled": np.array(filled[group])}
            cache.store(f"lists/{group}", keys[group], own_arrays)
        else:
            lists[members[group]], filled[group] = stored["lists"], int(stored["filled"])

    if n_filled := sum(filled.values()):
        stages.progress.note(
            f"Popular items fill {counted(n_filled, 'place')} that had no candidate."
        )
    if n_short := np.count_nonzero(lists[:, -1] == NO_ITEM):
        stages.progress.note(
            f"Fewer than {retrieval.k} items are eligible for {counted(n_short, 'list')}, which "
            "come out shorter."
        )
    return lists[stages.query_of_row]
