"""The objective for a contest of requests: a linear ranker of the shown rows."""

from collections.abc import Collection
from dataclasses import replace
from time import perf_counter

import numpy as np

from algos.sources import with_dependencies
from blending.features.table import FeatureTable
from blending.rankers.loss import Softmax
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
from contest.commands.tune.ranking import linear_fit, source_space
from contest.commands.tune.space import Space
from contest.pipeline.executor import CachingExecutor
from contest.pipeline.requests.job import RequestJob
from contest.progress import Progress
from contest.storage.cache import Cache
from contest.storage.workspace import scratch

_ROWS = 120_000
_CONTEXT = ""


class RequestObjective(Objective):
    """It uses the newest hold-out's requests, but none that `blend` keeps for validation."""

    def __init__(self, job: RequestJob) -> None:
        own, started = job.experiment, perf_counter()
        free = [(f, f.ids[~own.split.is_validation[f.ids]]) for f in own.split.holdouts]
        self._fold, ids = max(free, key=lambda each: len(each[1]))
        ids = ids[:: 1 + own.requests.sizes[ids].sum() // _ROWS]
        rows = own.with_labels(self._fold, ids, own.retrieval(own.sources))
        self._job, self._rows, self.key = job, rows.where(rows.has_order), job.key
        users = own.requests.clusters(self._rows.ids)
        self._sides = sides_of(users.max(initial=0) + 1, own.seed)[users]
        require_users(users[self._sides == SEARCH], users[self._sides == VALIDATION])
        self._parts = [self._rows.where(self._sides == side) for side in (SEARCH, VALIDATION)]
        self._losses = [
            Softmax.of([p.training_rows(p.lists.centred(p.labels) > 0)]) for p in self._parts
        ]
        self.users = users[self._sides == VALIDATION]
        self.sample_weight = self._losses[VALIDATION].sample_weight
        self.seconds = dict.fromkeys(own.sources, (perf_counter() - started) / 4)
        self._train = own.histories(self._fold, np.zeros(1, int))[0].training_set(
            job.executor.threads
        )
        columns = [self._by_source(part.table, [_CONTEXT, *own.sources]) for part in self._parts]
        self.baseline = self._stand({n: each.settings for n, each in own.sources.items()}, columns)

    @staticmethod
    def _by_source(table: FeatureTable, names: Collection[str]) -> Columns:
        ranks = table.where(lambda feature: feature.kind == "share")
        sources = np.array([feature.source for feature in ranks.features])
        return {name: 3 * ranks.values[sources == name] for name in names}

    def space(self, name: str, written: Collection[str]) -> Space:
        source = self._job.experiment.sources[name].source
        return source_space(source, self.baseline.settings[name], written, self._train)

    def _columns(self, name: str, settings: Settings, sides: Collection[int]) -> list[Columns]:
        job, known = self._job, self._job.experiment.sources
        affected = [each for each in known if name in with_dependencies(known, [each])]
        needed = with_dependencies(known, affected)
        sources = {each: replace(needed[each], settings=settings[each]) for each in needed}
        # The cache's one entry for each source belongs to `blend`.
        with scratch(job.workspace.cache) as folder:
            executor = CachingExecutor("", "", Cache(folder), Progress(), job.options)
            trial = replace(job.experiment, sources=sources, executor=executor)
            tasks = trial.source_tasks(self._fold, self._rows.ids, trial.retrieval(sources))
            table = FeatureTable.of(self._rows.lists, (each for task in tasks for each in task()))
        rows = replace(self._rows, table=table)
        return [self._by_source(rows.where(self._sides == side).table, affected) for side in sides]

    def _learn(self, columns: Columns, start: np.ndarray | None) -> tuple[np.ndarray, float]:
        return linear_fit(self._losses[SEARCH], columns, start, self._job.executor.threads)

    def _assess(self, columns: Columns, weights: np.ndarray) -> tuple[np.ndarray, float | None]:
        loss, metric = self._losses[VALIDATION], self._job.experiment.metric
        scores = weights @ features_of(columns)
        score = metric.total(*self._parts[VALIDATION].outcomes(metric, scores))
        return loss.value(scores) / loss.sample_weight, score if metric.is_share else None
