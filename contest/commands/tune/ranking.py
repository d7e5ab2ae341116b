"""The objective of a top-N contest: a linear ranker over the candidates of the current settings."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
from scipy.sparse import vstack

from algos.data.arrays import Arrays, digest, stacked
from algos.data.candidates import Candidates, starts_of
from algos.data.training_set import TrainingSet
from algos.parallel import ordered_map
from algos.sources import Sources, source_of, with_dependencies
from algos.sources.base import Source
from algos.splits.folds import Holdout
from blending.features.items import CATALOGUE
from blending.features.table import UNKNOWN
from blending.rankers.linear import LinearRanker
from blending.rankers.loss import Softmax
from blending.retrieval.block import Block
from blending.validation.scoring import numerators, validation_queries
from contest.commands.tune.budget import Budget
from contest.commands.tune.objective import (
    SEARCH,
    VALIDATION,
    Columns,
    Objective,
    Settings,
    features_of,
    require_users,
    sides_of,
)
from contest.commands.tune.space import Space
from contest.pipeline.executor import cut_into_blocks
from contest.pipeline.ranking.job import RankingJob

_ENTRIES = 700_000  # candidates on each side
_DEPTH = 100
_MOST_HOLDOUTS = 8  # A trial fits its source once for each.
_ALWAYS_KEPT = 8  # In the search, a later negative's chance to stay falls with its rank.
_CONTEXT = ""  # owns the features that no source's settings change


@dataclass(frozen=True)
class _Cases:
    """A block of queries that each have an answer among their candidates."""

    queries: np.ndarray
    candidates: Candidates
    kept: np.ndarray  # the entries that the ranker sees
    lists: Candidates  # those entries. Their scores are offsets, which undo the sampling
    labels: np.ndarray


@dataclass(frozen=True)
class _Round:
    """One hold-out's part of the objective."""

    holdout: Holdout
    train: TrainingSet
    asked: list[np.ndarray]  # each side's queries
    cases: list[list[_Cases]]  # for each side
    fitted: dict[str, Arrays]  # the catalogue, and the sources that others build on


def _source_features(block: Block, cases: _Cases, names: Collection[str]) -> Columns:
    """Three views of each signal, so that merely bending its scale gains a source little."""
    rows: dict[str, list[np.ndarray]] = {name: [] for name in names}
    for name, signal in block.signals.items():
        if (source := source_of(name)) in rows:
            scored = cases.candidates.rescored(signal.scorer.pairs(cases.candidates).total)
            shares, ranks = scored.shares()[cases.kept], scored.ranks()[cases.kept]
            rows[source] += [3 * shares, np.log(shares + 0.02), np.log1p(ranks)]
    return {name: np.array(own, np.float32) for name, own in rows.items()}


def _context_features(block: Block, cases: _Cases) -> np.ndarray:
    """What the blend knows besides the sources' scores, with long tails pulled in."""
    retrieval, fitted = replace(block.retrieval, sources={}), {CATALOGUE: block.catalogue}
    table = replace(block, retrieval=retrieval, fitted=fitted).table(
        cases.candidates.take(cases.kept)
    )
    values = table.where(lambda feature: feature.kind != "fusion").values
    return np.arcsinh(np.where(values > UNKNOWN, values, 0))


def _joined(blocks: list[Columns]) -> Columns:
    return {name: np.hstack([each.pop(name) for each in blocks]) for name in list(blocks[0])}


def linear_fit(
    loss: Softmax, columns: Columns, start: np.ndarray | None, threads: int
) -> tuple[np.ndarray, float]:
    """Return a linear ranker's weights, and its loss."""
    ranker = LinearRanker.fit(loss, np.ascontiguousarray(features_of(columns).T), start, threads)
    return ranker.weights, ranker.loss + 1e-12


def source_space(source: Source, start: Any, written: Collection[str], train: TrainingSet) -> Space:
    """Return the settings to try for a source, from those that it has at the start."""
    timed = train.events.time is not None and source.fit is not Source.fit
    span = float(train.ages.max(initial=0)) if timed else None
    return Space.of(start, written, span, partial(source.cost, train))


class RankingObjective(Objective):
    """It never looks at a query that `blend` keeps for validation."""

    def __init__(self, job: RankingJob, budget: Budget) -> None:
        self._job, self._budget, self._sources = job, budget, job.experiment.sources
        retrieval = job.experiment.retrieval(self._sources)
        self._retrieval = replace(
            retrieval, depth=min(retrieval.depth, max(_DEPTH, 2 * retrieval.k))
        )
        self._rounds: list[_Round] = []
        self._fit_seconds = dict.fromkeys([CATALOGUE, *self._sources], 0.0)
        blocks: list[list[Columns]] = [[], []]
        for holdout, asked in self._asked():
            self._rounds.append(self._prepare(holdout, asked, blocks))
        fingerprints = [each.source.fingerprint for each in self._sources.values()]
        self.key = digest(
            [job.executor.fold_key(each.holdout) for each in self._rounds], fingerprints
        )
        users = [self._users(side) for side in (SEARCH, VALIDATION)]
        require_users(*users)
        self._lists, self._losses = zip(*map(self._loss, (SEARCH, VALIDATION)), strict=True)
        self.users, self.sample_weight = users[VALIDATION], self._losses[VALIDATION].sample_weight
        self.seconds = {
            name: sum(self._fit_seconds[each] for each in self._affected(name))
            for name in self._sources
        }
        columns = [_joined(own) for own in blocks]
        context = columns[SEARCH][_CONTEXT]
        mean, spread = context.mean(1, keepdims=True), context.std(1, keepdims=True) + 1e-6
        for own in columns:
            own[_CONTEXT] = np.clip((own[_CONTEXT] - mean) / spread, -5, 5)
        budget.check()
        settings = {name: each.settings for name, each in self._sources.items()}
        self.baseline = self._stand(settings, columns)

    def _asked(self) -> Iterator[tuple[Holdout, list[np.ndarray]]]:
        """Yield the newest hold-outs with each side's queries, until there are enough."""
        experiment, wanted = self._job.experiment, _ENTRIES // self._retrieval.depth
        sides = sides_of(experiment.targets.dataset.n_users, experiment.design.seed)
        usable = [each for each in experiment.holdouts if not each.is_validation.all()]
        lacking = wanted
        for holdout in usable[:_MOST_HOLDOUTS]:
            free = np.random.default_rng(holdout.seed).permutation(
                np.flatnonzero(~holdout.is_validation)
            )
            own = sides[holdout.queries.users[free]]
            asked = [np.sort(free[own == side][:lacking]) for side in (SEARCH, VALIDATION)]
            yield holdout, asked
            lacking -= len(asked[SEARCH])
            if lacking < wanted / 2:
                return

    def _prepare(
        self, holdout: Holdout, asked: list[np.ndarray], blocks: list[list[Columns]]
    ) -> _Round:
        """Fit the current settings through the cache, and add their features to `blocks`."""
        executor, track, retrieval = self._job.executor, self._job.progress.track, self._retrieval
        fitted, started = {}, perf_counter()
        for name, arrays in track(
            executor.fit_each(holdout, self._sources), "Fitting", len(self._fit_seconds)
        ):
            fitted[name] = arrays
            self._fit_seconds[name] += perf_counter() - started
            self._budget.check()
            started = perf_counter()

        def describe(task: tuple[int, np.ndarray]) -> tuple[int, _Cases, Columns] | None:
            self._budget.check()
            side, queries = task
            cases = self._cases(
                Block(retrieval, fitted, holdout.queries.take(queries)), holdout, queries, side
            )
            if not len(cases.queries):
                return None
            block = Block(retrieval, fitted, holdout.queries.take(cases.queries))
            context = {_CONTEXT: _context_features(block, cases)}
            return side, cases, context | _source_features(block, cases, self._sources)

        tasks = [
            (side, chunk)
            for side, queries in enumerate(asked)
            for chunk in cut_into_blocks(holdout.queries, queries, retrieval.depth)
        ]
        cases: list[list[_Cases]] = [[], []]
        described = ordered_map(describe, tasks, executor.threads)
        for side, own, columns in filter(None, track(described, "Listing", len(tasks))):
            cases[side].append(own)
            blocks[side].append(columns)
        bases = {CATALOGUE}.union(*(each.source.depends_on for each in self._sources.values()))
        held = {name: fitted[name] for name in bases}
        return _Round(holdout, holdout.training_set(executor.threads), asked, cases, held)

    def _cases(self, block: Block, holdout: Holdout, queries: np.ndarray, side: int) -> _Cases:
        every = block.candidates().best(self._retrieval.depth)
        labels = every.among(holdout.answers[queries])
        with_a_positive = every.reduce(np.logical_or, labels)
        entries = every.spread(with_a_positive)
        lists = Candidates(
            starts_of(every.lengths[with_a_positive]), every.items[entries], every.scores[entries]
        )
        labels = labels[entries]
        chances = np.where(labels | (side == VALIDATION), 1, _ALWAYS_KEPT / (lists.places + 1))
        kept = np.flatnonzero(np.random.default_rng(queries[0]).random(len(labels)) < chances)
        offsets = lists.rescored(-np.log(np.minimum(chances, 1))).take(kept)
        return _Cases(queries[with_a_positive], lists, kept, offsets, labels[kept])

    def _users(self, side: int) -> np.ndarray:
        users = [r.holdout.queries.users[c.queries] for r in self._rounds for c in r.cases[side]]
        return np.concatenate(users or [np.empty(0, int)])

    def _loss(self, side: int) -> tuple[Candidates, Softmax]:
        parts = [cases for each in self._rounds for cases in each.cases[side]]
        lists = Candidates.stack([part.lists for part in parts])
        labels = np.concatenate([part.labels for part in parts])
        weights = np.sqrt(lists.reduce(np.add, labels.astype(np.float32)))
        return lists, Softmax(lists.indptr, labels, lists.scores, weights)

    def _affected(self, name: str) -> list[str]:
        return [each for each in self._sources if name in with_dependencies(self._sources, [each])]

    def space(self, name: str, written: Collection[str]) -> Space:
        source, train = self._sources[name].source, self._rounds[0].train
        return source_space(source, self.baseline.settings[name], written, train)

    def _fit(self, sources: Sources, own: _Round) -> dict[str, Arrays]:
        """Fit outside the cache, whose one entry for each source belongs to `blend`."""
        fitted = {CATALOGUE: own.fitted[CATALOGUE]}
        train = replace(own.train, fitted=fitted)
        for name, configured in sources.items():
            same = with_dependencies(sources, [name]) == with_dependencies(self._sources, [name])
            fitted[name] = (
                own.fitted[name] if same and name in own.fitted else configured.fit(train)
            )
        return fitted

    def _columns(self, name: str, settings: Settings, sides: Collection[int]) -> list[Columns]:
        affected = self._affected(name)
        needed = with_dependencies(self._sources, affected)
        sources = {each: replace(needed[each], settings=settings[each]) for each in needed}
        retrieval = replace(self._retrieval, sources=sources)

        def features(holdout: Holdout, fitted: dict[str, Arrays], cases: _Cases) -> Columns:
            return _source_features(
                Block(retrieval, fitted, holdout.queries.take(cases.queries)), cases, affected
            )

        blocks: dict[int, list[Columns]] = {side: [] for side in sides}
        for own in self._rounds:
            work = partial(features, own.holdout, self._fit(sources, own))
            for side in sides:
                blocks[side] += ordered_map(work, own.cases[side], self._job.executor.threads)
        return [_joined(own) for own in blocks.values()]

    def _learn(self, columns: Columns, start: np.ndarray | None) -> tuple[np.ndarray, float]:
        return linear_fit(self._losses[SEARCH], columns, start, self._job.executor.threads)

    def _assess(self, columns: Columns, weights: np.ndarray) -> tuple[np.ndarray, float | None]:
        loss, metric = self._losses[VALIDATION], self._job.experiment.metric
        parts = np.split(weights, starts_of(np.array([len(own) for own in columns.values()]))[1:-1])
        scores = np.sum([a @ b for a, b in zip(parts, columns.values(), strict=True)], axis=0)
        queries, answers, with_a_positive = [], [], []
        for own in self._rounds:
            asked = own.asked[VALIDATION]
            listed = np.isin(
                asked, [query for each in own.cases[VALIDATION] for query in each.queries]
            )
            queries.append(validation_queries(own.holdout, asked, metric))
            answers.append(own.holdout.answers[asked[listed]])
            with_a_positive.append(listed)
        has_list = np.concatenate(with_a_positive)
        gains = np.zeros(len(has_list))
        ranked = self._lists[VALIDATION].rescored(scores).best(metric.k)
        gains[has_list] = numerators(ranked, vstack(answers, "csr"), metric)
        estimator = self._job.experiment.estimator(stacked(queries))
        return loss.value(scores) / loss.sample_weight, estimator.score(gains)
