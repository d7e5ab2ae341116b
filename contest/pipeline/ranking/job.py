"""The commands of a top-N contest, as a library."""

from __future__ import annotations

__lazy_modules__ = ["contest.pipeline.ranking.chances", "contest.pipeline.ranking.outside_scores"]

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from algos.data.arrays import Arrays, digest
from algos.data.candidates import NO_ITEM, Candidates
from algos.data.matrices import row_lengths
from blending.blend import Blend
from blending.rankers.group_ranker import editable
from blending.train import Learner
from blending.validation.result import Estimate, Validation, ValidationQueries
from contest.loading import Contest
from contest.loading.ids import scramble
from contest.pipeline.job import Job
from contest.pipeline.memory import Forecast, of_lists
from contest.pipeline.previous_run import Outcomes, id_hashes
from contest.pipeline.ranking.chances import candidate_chances
from contest.pipeline.ranking.leaks import refuse_leaky_sources
from contest.pipeline.ranking.listing import query_lists
from contest.pipeline.ranking.outside_scores import outside_scores
from contest.pipeline.ranking.running import run_all, run_one
from contest.pipeline.ranking.setup import set_up
from contest.pipeline.ranking.stored import from_stored_form, stored_form
from contest.pipeline.ranking.trimming import trim_holdout_fits
from contest.progress import Progress
from contest.results import SourcesResult
from contest.run_options import RunOptions
from contest.storage.cache import Cache
from contest.storage.workspace import Workspace


class RankingJob(Job[Blend]):
    """A contest whose answers are lists."""

    def __init__(
        self, contest: Contest, workspace: Workspace, progress: Progress, options: RunOptions
    ) -> None:
        super().__init__(contest, workspace, progress, options)
        self.experiment, self.executor = set_up(contest, Cache(workspace.cache), progress, options)
        self.key = self.executor.key

    def for_objective(self, number: int) -> RankingJob:
        """Return the job of one objective, which has its own rows and its own stored blend."""
        contest, whole, part = self.contest, self.experiment, copy(self)
        name, rows = contest.config.objectives[number].name, contest.targets.objectives == number
        part.contest = replace(contest, targets=contest.targets.of_objective(number))
        part.experiment = replace(
            whole, query_of_row=whole.query_of_row[rows], part_of=(whole, number)
        )
        part.store = replace(self.store, workspace=replace(self.workspace, objective=name))
        part.key = digest(self.key, number)
        return part

    def forecast(self, learning: bool) -> Forecast:
        return of_lists(self.contest, self.experiment, learning)

    def run_all(self, *, all_users: bool = False) -> SourcesResult:
        self.refuse_leaks()
        if self.contest.config.objectives:
            self.progress.note(
                "Sources serve all objectives, so any objective's answer counts here."
            )
        return run_all(self, all_users)

    def run(self, name: str, then: Sequence[str] = (), *, all_users: bool = False) -> SourcesResult:
        return run_one(self, name, then, all_users)

    def refuse_leaks(self) -> None:
        refuse_leaky_sources(self.contest.config, self.experiment, self.executor)

    def learner(self, method: str | None) -> Learner:
        return Learner(self.experiment, method or self.experiment.settings.method)

    def learn_group(self, blend: Blend, group: str, method: str | None) -> Blend | None:
        stored = blend.rankers[group].method
        method = method or (blend.method if stored == "fusion" else stored)
        return self.learner(method).learn_group(blend, group)

    def with_edits_validated(self, blend: Blend) -> Blend:
        validations = blend.validations.items()
        edited = [name for name, own in validations if own.ranker_key != blend.rankers[name].key]
        if not edited:
            return blend
        self.progress.note(f"Validating the edited blend for: {', '.join(edited)}.")
        return self.learner(blend.method).validate_again(blend, edited)

    def trim_cache(self) -> None:
        trim_holdout_fits(self.executor.cache, self.experiment)

    def from_scores(self, path: Path) -> tuple[Blend, np.ndarray]:
        return outside_scores(self, path)

    def estimates(self, blend: Blend) -> tuple[dict[str, Estimate], list[float]]:
        return blend.estimates(self.experiment)

    def outcomes(self, blend: Blend) -> Outcomes:
        estimator, own = blend.estimator(self.experiment), blend.validation
        lift, queries = estimator.lift(own.numerators, own.corrected), own.queries
        return Outcomes(
            metric=self.experiment.metric,
            numerators=own.numerators,
            denominators=queries.denominators,
            weights=estimator.weights,
            users=queries.users,
            scale=lift * (estimator.score(queries.denominators) or 0.0),
            scored=len(self.contest.targets) * float(queries.active_shares.mean()),
            questions=cache(partial(self._questions, queries)),
            lists=partial(self._lists, own),
        )

    def _lists(self, validation: Validation) -> dict[str, np.ndarray]:
        lists, answers = validation.lists, self.experiment.of_queries(validation.queries, "answers")
        listed, places = lists != NO_ITEM, np.full(lists.shape, NO_ITEM, np.int32)
        items, places[listed] = np.unique(lists[listed], return_inverse=True)
        hits = np.zeros(lists.shape, bool)
        hits[listed] = Candidates.from_padded(lists).among(answers)
        return {
            "items": id_hashes(self.contest.item_ids, items),
            "lists": places,
            "hits": hits,
            "n_answers": row_lengths(answers),
        }

    def _questions(self, queries: ValidationQueries) -> np.ndarray:
        """Hash each query's user, hold-out, length of history and answers."""
        contest = self.contest
        hashes = id_hashes(contest.user_ids, queries.users)
        for part in (queries.holdouts, queries.lengths):
            hashes = scramble(hashes + part.astype(np.uint64))
        for holdout in self.experiment.holdouts:
            answers, by_user = holdout.answers, np.zeros(contest.dataset.n_users, np.uint64)
            sums = np.append(np.uint64(0), np.cumsum(id_hashes(contest.item_ids, answers.indices)))
            by_user[holdout.queries.users] = np.diff(sums[answers.indptr])
            own = queries.holdouts == holdout.number
            hashes[own] += by_user[queries.users[own]]
        return hashes

    def note_limits(self, blend: Blend) -> None:
        if all(ranker.method == "fusion" for ranker in blend.rankers.values()):
            self.progress.note("The data is too small to learn from, so this is plain rank fusion.")

    def answers(self, blend: Blend) -> np.ndarray:
        if self.contest.config.gives_rows:
            return candidate_chances(self.experiment, blend)
        return query_lists(self.experiment, self.executor, [blend])[self.experiment.query_of_row, 0]

    def stored_form(self, blend: Blend) -> tuple[dict[str, Any], Arrays]:
        return stored_form(blend, self.key)

    def from_stored_form(self, document: dict[str, Any], arrays: Arrays) -> Blend:
        return from_stored_form(document, arrays, self.experiment, self.store.file)

    def editable(self, blend: Blend) -> dict[str, set[str]]:
        return editable(blend.features)
