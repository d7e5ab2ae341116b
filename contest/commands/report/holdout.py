"""Follow validation users' answers through the sources, the union, the ranker and the filters."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from algos import diversity
from algos.data.arrays import stacked
from algos.data.candidates import Candidates
from algos.data.matrices import row_lengths
from algos.filters import usable_filters
from algos.splits.folds import Holdout
from blending.attribution import importances
from blending.blend import Blend
from blending.features.table import FeatureTable
from blending.rankers.group_ranker import DIVERSITY_PREFIX, GroupRanker
from blending.retrieval.block import Block
from blending.validation.result import ValidationQueries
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
_MOST_STEPS = 12
_MOST_ENTRIES = 400_000
_WEIGHED_EVERY = 8  # queries, for the features' importance

Columns = dict[str, np.ndarray]


@dataclass(frozen=True, kw_only=True)
class Trace:
    """Places count from 1, and 0 is absent. Gains are the metric's numerators."""

    queries: ValidationQueries
    n_answers: np.ndarray
    # One value for each answer:
    fates: np.ndarray  # positions in FATES
    blend_places: np.ndarray  # among the candidates, by the ranker's score
    union_places: np.ndarray
    source_places: Columns
    # One value for each query:
    gains: np.ndarray
    losses: np.ndarray  # queries x each fate but the first: what mending it adds, in turn
    source_gains: Columns
    gains_without: Columns  # by filter or diversity step, when it is off
    gains_at_usual: Columns  # when it has its usual strength
    # One value for each of some listed items:
    moves: Columns  # by feature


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
        return self.block.table_of_positives()

    @cached_property
    def _scored(self) -> FeatureTable:
        return self.ranker.scored(self._table)

    def _places(self, lists: Candidates) -> np.ndarray:
        return positions_in(lists, self._wanted, self.answers.shape[1])

    def _lists(self, **changes: float) -> Candidates:
        # Rank fusion takes scores as they come, so the model need not run again.
        as_scored = GroupRanker(method="fusion", strengths={**self.ranker.strengths, **changes})
        return as_scored.ranked(self.block, self._scored)

    def _gains(self, lists: Candidates) -> np.ndarray:
        return numerators(lists, self.answers, self.metric)

    def _fates(self, listed: np.ndarray, ranked: np.ndarray) -> np.ndarray:
        block, rules = self.block, self.block.eligibility
        proposed = sum(self._places(block.retrieved(name)) for name in block.retrievers) > 0
        admitted = rules.admits(self._wanted)
        if rules.given is not None:
            admitted &= self._wanted.among(rules.given)
        in_top = (ranked > 0) & (ranked <= self.metric.k)
        tests = [listed > 0, in_top, ranked > 0, proposed, ~admitted]
        return np.select(tests, range(len(tests)), len(tests))

    def _losses(self, fates: np.ndarray, gains: np.ndarray) -> np.ndarray:
        """Lift the filters, rank perfectly, then add each further kind of answer to the top."""
        unfiltered = self._lists(**dict.fromkeys(self.ranker.strengths, 1))
        levels, n_answers = [gains, self._gains(unfiltered)], row_lengths(self.answers)
        for last in range(FATES.index("ranked too low"), len(FATES)):
            within = np.bincount(self._wanted.queries, fates <= last, len(gains))
            hits = np.arange(self.metric.k) < within[:, None]
            levels.append(self.metric.per_user(hits, n_answers)[0])
        return self.metric.sign * np.diff(levels, axis=0).T

    def _moves(self) -> Columns:
        if self.ranker.model is None:
            return {}
        lists = self._scored.candidates
        top, weighed = lists.order(self.metric.k), np.flatnonzero(lists.lengths)[::_WEIGHED_EVERY]
        moves = importances(self._table, self.ranker, top[np.isin(lists.queries[top], weighed)])
        return {each.name: own for each, own in zip(self._table.features, moves, strict=True)}

    def trace(self, queries: ValidationQueries) -> Trace:
        """Return what became of the block's answers."""
        block, lists = self.block, self._lists()
        ranked = self._places(self._scored.candidates.best())
        sources = {
            name: block.eligibility.top(signal.scorer, block.retrieval.proposals)
            for name, signal in block.listed_signals.items()
        }
        fates, gains = self._fates(self._places(lists), ranked), self._gains(lists)
        return Trace(
            queries=queries,
            n_answers=row_lengths(self.answers),
            fates=fates,
            blend_places=ranked,
            union_places=self._places(self._table.candidates.best()),
            source_places={name: self._places(own) for name, own in sources.items()},
            gains=gains,
            losses=self._losses(fates, gains),
            source_gains={name: self._gains(own) for name, own in sources.items()},
            gains_without={step: self._gains(self._lists(**{step: 1})) for step in self.usual},
            gains_at_usual={
                step: self._gains(self._lists(**{step: strength}))
                for step, strength in self.usual.items()
            },
            moves=self._moves(),
        )


def usual_strengths(job: RankingJob) -> dict[str, float]:
    """Return the strength that `run --then` gives the first few steps, and those that are on."""
    dataset, rankers = job.contest.dataset, job.stored().rankers.values()
    columns = diversity.default_strengths(dataset.items, diversity.main_tags(dataset.items))
    steps = {name: rule.strength for name, rule in usable_filters(dataset).items()} | {
        DIVERSITY_PREFIX + name: strength for name, strength in columns.items()
    }
    return {
        step: strength
        for at, (step, strength) in enumerate(steps.items())
        if at < _MOST_STEPS or any(each.strengths.get(step, 1) != 1 for each in rankers)
    }


def _traces(
    job: RankingJob, blend: Blend, usual: Mapping[str, float], holdout: Holdout, most: int
) -> Iterator[Trace]:
    experiment, metric = job.experiment, job.experiment.metric
    learned = any(ranker.method != "fusion" for ranker in blend.rankers.values())
    sampled = np.isin(
        holdout.queries.ids, holdout.sample(most, holdout.is_validation | (not learned))
    )

    def work(block: Block) -> Trace:
        ranker = blend.as_validated(experiment.groups.shared_by(block.histories.lengths))
        tracer = Tracer(block, block.answers, ranker, metric, usual)
        return tracer.trace(validation_queries(holdout, block.queries.ids, metric))

    batches, label = experiment.by_group(holdout, sampled), f"Tracing hold-out {holdout.number + 1}"
    return job.executor.map(work, holdout, blend.retrieval, batches.values(), label)


def trace_holdouts(job: RankingJob, usual: Mapping[str, float]) -> Trace | None:
    """Sample the newest hold-out, and older ones while the sample is small; None with no users."""
    blend, traces = job.stored(), list[Trace]()
    room = most = min(_MOST_QUERIES, _MOST_ENTRIES // blend.retrieval.depth)
    for holdout in job.experiment.holdouts:
        if room > most // 2:
            traces += _traces(job, blend, usual, holdout, room)
            room = most - sum(len(each.gains) for each in traces)
    return stacked(traces) if traces else None
