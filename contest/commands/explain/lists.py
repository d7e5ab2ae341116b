"""Explain the stored blend's lists in a top-N contest."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from algos.data.arrays import Arrays
from algos.data.candidates import NO_ITEM, Candidates
from algos.data.histories import Histories
from algos.data.matrices import identity
from algos.data.queries import Queries
from algos.kernels.sparse import SparseProduct, values_at
from algos.sources.base import Question, Settings, Signal
from blending.attribution import parts
from blending.features.table import FeatureTable
from blending.groups import GROUPS
from blending.rankers.group_ranker import DIVERSITY_PREFIX, GroupRanker
from blending.retrieval.block import Block, Retrieval
from contest.commands.explain.naming import history_of, imported, named
from contest.commands.explain.results import Listed, ListExplanation, Lowering, Reason
from contest.commands.explain.submitted import lists_in_place
from contest.commands.explain.topics import topics_of
from contest.commands.explain.wording import Wording, Words
from contest.loading import Contest
from contest.pipeline.ranking.job import RankingJob

_MOST_REASONS = 3
_SMALLEST_SHARE = 0.08  # of a reason after the first
_FILLS = Reason(text="fills the list: no candidate was left, and it is popular", share=1.0)
_BEST_LEFT = Reason(text="nothing stands out: it is the best of the candidates left", share=1.0)
_MARKS = {
    "popularity_ceiling": "more popular than anything in the history",
    "date_window": "created before or after all of the history's items",
    "exhausted": "its true count leaves no user to find",
}


def positions_in(lists: Candidates, wanted: Candidates, n_items: int) -> np.ndarray:
    """Return each wanted entry's place in its query's list, from 1; 0 where it is absent."""
    return values_at(lists.rescored(lists.places + 1).as_sparse(n_items), wanted).astype(np.int64)


@dataclass(frozen=True)
class BlockReasons:
    """The lists of a block whose queries share a ranker, made as the submission's are."""

    contest: Contest
    block: Block
    table: FeatureTable
    ranker: GroupRanker

    @cached_property
    def _ranked(self) -> Candidates:
        return self.ranker.ranked(self.block, self.table)

    @cached_property
    def _entries(self) -> np.ndarray:
        """Where each ranked item is in the table."""
        lists, ranked = self.table.candidates, self._ranked
        places = positions_in(lists, ranked, self.contest.dataset.n_items)
        return lists.indptr[ranked.queries] + places - 1

    @cached_property
    def _wording(self) -> Wording:
        topics = topics_of(self.table.features, self.contest.dataset)
        return Wording(self.contest, self.block, self.table, self._entries, topics)

    @cached_property
    def _parts(self) -> np.ndarray:
        families = list(self._wording.topics.values())
        return parts(self.block, self.table, self.ranker, self._entries, families)

    def _reasons(self, place: int) -> list[Reason]:
        """Topics that come to the same words are one reason."""
        own, shares = np.maximum(self._parts[:, place], 0), dict[Words, float]()
        for topic, part in zip(self._wording.topics, own, strict=True):
            if part > 0 and (words := self._wording.of(topic, place)):
                shares[words] = shares.get(words, 0) + float(part / own.sum())
        return [
            Reason(text=words.text, share=round(share, 4), because_of=words.because_of)
            for at, (words, share) in enumerate(Counter(shares).most_common(_MOST_REASONS))
            if not at or share >= _SMALLEST_SHARE
        ] or [_BEST_LEFT]

    def _lowerings(self, place: int) -> Iterator[Lowering]:
        items, first = self._ranked.items, place - self._ranked.places[place]
        for step, strength in self.ranker.strengths.items():
            if strength == 1:
                continue
            if step.startswith(DIVERSITY_PREFIX):
                column = step.removeprefix(DIVERSITY_PREFIX)
                tags = self.block.main_tags.get(column)
                if tags is None or (tag := tags[items[place]]) < 0:
                    continue
                if alike := int(np.count_nonzero(tags[items[first:place]] == tag)):
                    text = f"shares its {column} with {alike} higher in the list"
                    yield Lowering(step=step, factor=strength**alike, text=text)
            elif self.table.values[
                self.table.rows_by_subject("filter")[step], self._entries[place]
            ]:
                yield Lowering(step=step, factor=strength, text=_MARKS.get(step, step))

    def lists(self) -> Iterator[list[Listed]]:
        """Yield each query's list."""
        contest, block, ranked = self.contest, self.block, self._ranked
        written = contest.written_ids
        titles = [str(topic) for topic in self._wording.topics]
        filled = block.filled(ranked)
        for query, row in enumerate(filled):
            items, own = row[row != NO_ITEM], []
            for rank, item in enumerate(named(contest, items)):
                reasons, lowered, by_topic = [_FILLS], [], {}
                if rank < ranked.lengths[query]:
                    place = ranked.indptr[query] + rank
                    reasons, lowered = self._reasons(place), list(self._lowerings(place))
                    values = zip(titles, self._parts[:, place].tolist(), strict=True)
                    by_topic = {title: value for title, value in values if value}
                own.append(
                    Listed(
                        **item,
                        rank=rank + 1,
                        written_as=written[int(items[rank])].as_py(),
                        reasons=reasons,
                        lowered=lowered,
                        parts=by_topic,
                    )
                )
            yield own


def _no_list(fitted: Arrays, question: Question, settings: Settings) -> dict[str, Signal]:
    size, n_items = len(question.histories), question.histories.dataset.n_items
    nothing = SparseProduct(identity(size), csr_array((size, n_items), dtype=np.float32))
    return {"": Signal(nothing, detailed=True)}


def _for_strangers(job: RankingJob, retrieval: Retrieval) -> Retrieval:
    """Lists that were made elsewhere hold the targets alone."""
    sources = dict(retrieval.sources)
    for name in filter(sources.__contains__, imported(job.contest)):
        job.progress.note(f"`{name}` has lists only for the targets, so it has no say here.")
        sources[name] = replace(sources[name], source=replace(sources[name].source, ask=_no_list))
    return replace(retrieval, sources=sources)


def explain_lists(job: RankingJob, users: Sequence[int]) -> list[ListExplanation]:
    """Explain the lists of these distinct users, in their order. Either all or none are targets."""
    blend, contest, experiment = job.stored(), job.contest, job.experiment
    dataset, numbers, real = contest.dataset, np.array(users, np.int32), experiment.targets
    events = Histories.of(dataset, dataset.events, numbers).events
    histories = replace(real.queries.histories, users=numbers, events=events)
    given = None if dataset.rules.only is None else dataset.rules.only[numbers]
    fold = replace(real, queries=Queries.of(histories, given))
    membership = experiment.groups.of(histories.lengths)
    are_targets = np.isin(numbers, contest.targets.users)
    retrieval = blend.retrieval if are_targets.any() else _for_strangers(job, blend.retrieval)

    def work(block: Block) -> dict[int, list[Listed]]:
        ranker = blend.rankers[experiment.groups.shared_by(block.histories.lengths)]
        reasons = BlockReasons(contest, block, block.table(), ranker)
        return dict(zip(block.queries.users.tolist(), reasons.lists(), strict=True))

    batches = experiment.by_group(fold).values()
    done = job.executor.map(work, fold, retrieval, batches, "Finding the reasons")
    lists = {user: own for block in done for user, own in block.items()}
    written = {user: [each.written_as for each in own] for user, own in lists.items()}
    in_place = lists_in_place(job, written)
    return [
        ListExplanation(
            user=contest.user_ids[user].as_py(),
            group=GROUPS[membership[query]],
            method=blend.rankers[GROUPS[membership[query]]].method,
            is_target=bool(are_targets[query]),
            in_submission=user in in_place,
            history=history_of(contest, histories, query),
            items=lists[user],
        )
        for query, user in enumerate(numbers.tolist())
    ]
