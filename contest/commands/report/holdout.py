"""Follow judged users' answers through the sources, the union, the ranker and the filters."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from algos import diversity
from algos.data.candidates import Candidates
from algos.data.matrices import row_lengths
from algos.filters import usable_filters
from blending.attribution import importances
from blending.features.items import section
from blending.features.pairs import FILTER_PREFIX
from blending.groups import GROUPS
from blending.rankers.group_ranker import DIVERSITY_PREFIX, GroupRanker, finish, shortlist
from blending.retrieval.block import Block, FeatureTable
from blending.validation.estimate import ValidationQueries
from blending.validation.scoring import numerators, validation_queries
from contest.commands.explain.lists import positions_in
from contest.pipeline.ranking.job import RankingJob
from submissions.evaluation.metrics import Metric

# What became of an answer. The first that applies counts.
FATES = (
    "in the list",
    "removed by a filter or diversity",
    "ranked too low",
    "cut from the union",
    "not eligible",
    "no source proposes it",
)
_MOST_QUERIES = 2000
_MOST_ENTRIES = 400_000
_WEIGHED_EVERY = 8  # queries, for the features' importance

Columns = dict[str, np.ndarray]


@dataclass(frozen=True, kw_only=True)
class Trace:
    """Places count from 1, and 0 is absent. Gains are the metric's numerators."""

    judged: ValidationQueries
    n_answers: np.ndarray
    # One value for each answer:
    fates: np.ndarray  # positions in FATES
    blend_places: np.ndarray  # among the candidates, by the ranker's score
    union_places: np.ndarray
    source_places: Columns
    # One value for each query:
    gains: np.ndarray
    source_gains: Columns
    gains_without: Columns  # by filter or diversity step, when it is off
    gains_at_usual: Columns  # when it has its usual strength
    # One value for each of some listed items:
    moves: Columns  # by feature


def joined(traces: list[Trace]) -> Trace:
    """Join one or more blocks."""

    def join(parts: list) -> object:
        if isinstance(parts[0], ValidationQueries):
            return ValidationQueries.stack(parts)
        if isinstance(parts[0], dict):
            names = dict.fromkeys(name for part in parts for name in part)
            return {name: join([part[name] for part in parts if name in part]) for name in names}
        return np.concatenate(parts)

    fields = {name: join([vars(each)[name] for each in traces]) for name in vars(traces[0])}
    return replace(traces[0], **fields)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Tracer:
    """One block of queries that share a ranker."""

    block: Block
    answers: csr_array
    ranker: GroupRanker
    metric: Metric
    usual: Mapping[str, float]  # each step's usual strength

    @cached_property
    def _wanted(self) -> Candidates:
        return Candidates.from_sparse(self.answers)

    @cached_property
    def _table(self) -> FeatureTable:
        return self.block.table_for(self.answers)

    @cached_property
    def _scored(self) -> FeatureTable:
        """The candidates under the ranker's scores, with the filters' marks."""
        table = self._table
        marks = table.columns([name for name in table.names if name.startswith(FILTER_PREFIX)])
        return replace(marks, candidates=table.candidates.rescored(self.ranker.scores(table)))

    def _places(self, lists: Candidates) -> np.ndarray:
        return positions_in(lists, self._wanted, self.answers.shape[1])

    def _lists(self, **changes: float) -> Candidates:
        # Rank fusion's ranker takes scores as they come, so the ranker need not run again.
        as_scored = GroupRanker(method="fusion", strengths={**self.ranker.strengths, **changes})
        k, tags = self.metric.k, section(self.block.catalogue, "main_tag")
        return finish(shortlist(self._scored, as_scored, k), as_scored.strengths, tags, k)

    def _gains(self, lists: Candidates) -> np.ndarray:
        return numerators(lists.take(lists.places < self.metric.k), self.answers, self.metric)

    def _fates(self, listed: np.ndarray, ranked: np.ndarray) -> np.ndarray:
        block, rules = self.block, self.block.eligibility
        proposed = sum(self._places(block.retrieved(name)) for name in block.retrievers) > 0
        admitted = rules.admits(self._wanted)
        if rules.only is not None:
            admitted &= self._wanted.among(rules.only)
        in_top = (ranked > 0) & (ranked <= self.metric.k)
        tests = [listed > 0, in_top, ranked > 0, proposed, ~admitted]
        return np.select(tests, range(len(tests)), len(tests))

    def _moves(self) -> Columns:
        if self.ranker.model is None:
            return {}
        lists = self._scored.candidates
        top, weighed = lists.order(self.metric.k), np.flatnonzero(lists.lengths)[::_WEIGHED_EVERY]
        moves = importances(self._table, self.ranker, top[np.isin(lists.queries[top], weighed)])
        return dict(zip(self._table.names, moves, strict=True))

    def trace(self, judged: ValidationQueries) -> Trace:
        """Return what became of the block's answers."""
        block, lists = self.block, self._lists()
        ranked = self._places(self._scored.candidates.best())
        sources = {
            name: block.eligibility.top(signal.scorer, block.retrieval.proposals)
            for name, signal in block.listed_signals.items()
        }
        return Trace(
            judged=judged,
            n_answers=row_lengths(self.answers),
            fates=self._fates(self._places(lists), ranked),
            blend_places=ranked,
            union_places=self._places(self._table.candidates.best()),
            source_places={name: self._places(own) for name, own in sources.items()},
            gains=self._gains(lists),
            source_gains={name: self._gains(own) for name, own in sources.items()},
            gains_without={step: self._gains(self._lists(**{step: 1})) for step in self.usual},
            gains_at_usual={
                step: self._gains(self._lists(**{step: strength}))
                for step, strength in self.usual.items()
            },
            moves=self._moves(),
        )


def usual_strengths(job: RankingJob) -> dict[str, float]:
    """Return the strength that `run --then` gives each step that the data supports."""
    dataset = job.contest.dataset
    columns = diversity.default_strengths(diversity.main_tags(dataset.items))
    return {name: rule.strength for name, rule in usable_filters(dataset).items()} | {
        DIVERSITY_PREFIX + name: strength for name, strength in columns.items()
    }


def _traces(job: RankingJob, number: int, most: int) -> Iterator[Trace]:
    (blend, retrieval), (holdout, stage) = job.stored(), job.stages.holdouts[number]
    metric, usual = job.setup.metric, usual_strengths(job)
    learned = any(ranker.method != "fusion" for ranker in blend.rankers.values())
    queries = np.flatnonzero(holdout.judged | (not learned))
    queries = np.sort(np.random.default_rng(stage.seed).permutation(queries)[:most])
    membership = job.setup.groups.of(holdout.queries.lengths)

    def work(block: Block, own: np.ndarray) -> Trace:
        ranker = blend.as_judged(GROUPS[membership[own[0]]])
        tracer = Tracer(block, holdout.answers[own], ranker, metric, usual)
        return tracer.trace(validation_queries(holdout, number, own, metric))

    batches = [queries[membership[queries] == place] for place in range(len(GROUPS))]
    return stage.map(work, retrieval, batches, f"Tracing hold-out {number + 1}")


def trace_holdouts(job: RankingJob) -> Trace | None:
    """Sample the newest hold-out, and older ones while the sample is small; None with no users."""
    room = most = min(_MOST_QUERIES, _MOST_ENTRIES // job.stored()[1].depth)
    traces: list[Trace] = []
    for number in range(len(job.stages.holdouts)):
        if room > most // 2:
            traces += _traces(job, number, room)
            room = most - sum(len(each.gains) for each in traces)
    return joined(traces) if traces else None
