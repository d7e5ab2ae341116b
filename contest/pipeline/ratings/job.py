"""The commands of a rating contest, as a library."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from algos.data.arrays import Arrays
from algos.data.candidates import Candidates
from algos.ratings.model import Scale, ratings_of
from blending.groups import GROUPS
from blending.ratings import INTERCEPT, RatingBlender, RatingRows
from contest.config.tables import HoldoutTable
from contest.errors import ContestError
from contest.loading import Contest
from contest.loading.ids import scramble
from contest.pipeline.candidate_files import CandidateFile
from contest.pipeline.job import Job
from contest.pipeline.leaks import refuse_leaky_predictions
from contest.pipeline.previous_run import Outcomes, id_hashes
from contest.pipeline.ratings.blend import Blend, learn_blend, load_blend, stored_form
from contest.pipeline.ratings.estimate import Estimator
from contest.pipeline.ratings.folds import draw_folds
from contest.pipeline.ratings.predictions import Predictions
from contest.pipeline.ratings.setup import set_up, unknown_model
from contest.progress import Progress
from contest.results import BlendResult, GroupResult, SourceResult, SourcesResult
from contest.run_options import RunOptions
from contest.storage.cache import Cache, digest
from contest.storage.workspace import Workspace

_LONGER_SEARCH = 4
_NOTABLE_SHARE = 0.1


class RatingJob(Job[Blend]):
    """A contest whose answers are ratings."""

    def __init__(
        self, contest: Contest, workspace: Workspace, progress: Progress, options: RunOptions
    ) -> None:
        super().__init__(contest, workspace, progress, options)
        self.setup = setup = set_up(contest, progress, quick=options.quick)
        seed, holdout = options.seed, contest.config.holdout
        folds = draw_folds(contest, holdout, setup.blend.rows, seed)
        if not folds and holdout.kind != "random":
            progress.note(
                "No rating can be held out as [holdout] describes, so ratings are hidden at "
                "random. The estimate may be too good."
            )
            holdout = HoldoutTable()
            folds = draw_folds(contest, holdout, setup.blend.rows, seed)
        folds = folds[:1] if options.quick else folds
        if not folds:
            progress.note("There are too few ratings to hold any out, so there is no estimate.")
        self.predictions = Predictions(setup, folds, Cache(workspace.cache), progress, options)
        self.estimator = Estimator.of(self.predictions, holdout.kind == "random")

    def run_all(self, *, all_users: bool = False) -> SourcesResult:
        """Write and measure the predictions of every model that the data supports."""
        self._refuse_leaks()
        return self._run(list(self.setup.models), self.setup.skipped)

    def run(self, name: str, then: Sequence[str] = (), *, all_users: bool = False) -> SourcesResult:
        """Write and measure one model's predictions."""
        if then:
            raise ContestError("--then filters lists, and a rating contest has none. Leave it out.")
        if name in self.setup.skipped:
            reason = self.setup.skipped[name]
            raise self.contest.config.error(f"`{name}` cannot run: {reason}.", "sources", name)
        if name not in self.setup.models:
            raise ContestError(unknown_model(name))
        return self._run([name], {})

    def stored(self) -> Blend:
        """Return the blend that was learned from these inputs."""
        return self._stored()

    def _load(self) -> Blend | None:
        return load_blend(self.store, self.key, self._held_out)

    def _stored_form(self, blend: Blend) -> tuple[dict[str, Any], Arrays]:
        return stored_form(blend, self.key)

    def _editable(self, blend: Blend) -> dict[str, set[str]]:
        return {"weights": {INTERCEPT, *self._held_out.predictions}}

    def _methods(self, blend: Blend) -> set[str]:
        return {ranker.method for ranker in blend.rankers.values()}

    def _answers(self, blend: Blend) -> np.ndarray:
        return self.blender.predict(blend.rankers, self.rows[1])

    def _outcomes(self, blend: Blend) -> Outcomes:
        estimator, contest = self.estimator, self.contest

        def questions() -> np.ndarray:
            items = np.concatenate([stage.asked.item for stage in self.predictions.holdouts])
            hashes = id_hashes(contest.user_ids, estimator.users)
            ratings = estimator.ratings.view(np.uint64)
            for part in (id_hashes(contest.item_ids, items), estimator.folds, ratings):
                hashes = scramble(hashes) + part.astype(np.uint64)
            return hashes

        return Outcomes(
            metric=contest.config.metric,
            numerators=(self.judged(blend) - estimator.ratings) ** 2,
            denominators=np.ones(len(estimator.users)),
            weights=estimator.weights,
            users=estimator.users,
            scored=len(contest.targets),
            questions=questions,
        )

    def _from_scores(self, path: Path) -> tuple[Blend, np.ndarray]:
        raise ContestError(
            "--scores ranks candidates, and a rating contest has none. Leave it out."
        )

    def _result(self, blend: Blend) -> BlendResult:
        held_out, judged = self._held_out, self.judged(blend)
        target_groups = self.setup.groups.of(self.predictions.lengths(self.predictions.real))

        def estimate(among: np.ndarray, n_targets: int) -> dict:
            return asdict(self.estimator.estimate(judged, held_out.predictions, among, n_targets))

        groups = {
            name: GroupResult(
                **estimate(held_out.groups == at, size),
                method=blend.rankers[name].method,
                weights=dict(blend.rankers[name].weights),
            )
            for at, name in enumerate(GROUPS)
            if (size := int(np.count_nonzero(target_groups == at)))
        }
        return BlendResult(
            **estimate(np.ones(len(held_out), bool), len(target_groups)),
            metric=self.contest.config.metric,
            groups=groups,
            holdouts=self.estimator.by_fold(judged),
        )

    @cached_property
    def rows(self) -> tuple[RatingRows, RatingRows]:
        """What the blend reads: for the held-out rows, and for the targets."""
        return self._held_out, self.predictions.rows([self.predictions.real])

    @cached_property
    def _held_out(self) -> RatingRows:
        predictions = self.predictions
        if not predictions.holdouts:
            return predictions.rows([predictions.real]).take(slice(0))
        return predictions.rows(predictions.holdouts)

    @cached_property
    def key(self) -> str:
        """A hash of what a blend is learned from; other targets may reuse it."""
        setup = self.setup
        return digest(
            [stage.key for stage in self.predictions.holdouts or [self.predictions.real]],
            [each.model_dump() for each in (setup.groups, setup.blend, *setup.models.values())],
            [*setup.models, *self._held_out.context],
        )

    @cached_property
    def blender(self) -> RatingBlender:
        """Learns records, and predicts with them."""
        return RatingBlender(
            scale=Scale.of(ratings_of(self.setup.dataset.events)),
            steps=self.setup.blend.anneal_steps,
            trees=self.setup.blend.trees,
            seed=self.predictions.seed,
            lightgbm=self.setup.blend.lightgbm.chosen,
        )

    def _run(self, names: list[str], skipped: dict[str, str]) -> SourcesResult:
        targets, results = self.setup.targets, []
        stages = [*self.predictions.holdouts, self.predictions.real]
        for name, made in self.predictions.of(names, stages).items():
            *held_out, real = (each["values"] for each in made)
            one_each = np.arange(len(targets) + 1)
            with CandidateFile.open(self.contest, self.workspace, name, self.progress) as file:
                file.add(targets.user, Candidates(one_each, targets.item, real.astype(np.float32)))
            score = self.estimator.score(np.concatenate(held_out)) if held_out else None
            seconds = float(sum(each["seconds"] for each in made))
            results.append(SourceResult(name=name, score=score, seconds=seconds, file=file.path))
        return SourcesResult(metric=self.contest.config.metric, sources=results, skipped=skipped)

    def _learn(self, method: str | None) -> Blend:
        return self._fit(method or self.setup.blend.method, GROUPS)

    def _fit(self, method: str, groups: tuple[str, ...], effort: int = 1) -> Blend:
        usual = self.blender
        blender = replace(
            usual, method=method, steps=usual.steps * effort, trees=usual.trees * effort
        )
        ratings, threads = self.estimator.ratings, self.predictions.threads
        return learn_blend(blender, self._held_out, ratings, groups, self.progress, threads)

    def judged(self, blend: Blend) -> np.ndarray:
        """Return the out-of-sample predictions, moved as far as edits by hand move the blend."""
        scale = self.blender.scale
        edits = self.blender.predict(blend.rankers, self._held_out) - blend.fitted
        return np.clip(blend.judged + edits, scale.low, scale.high)

    def _learn_group(self, blend: Blend, group: str, method: str | None) -> Blend | None:
        members = self._held_out.groups == GROUPS.index(group)
        if not self.estimator.weights[members].any():
            return None
        own = self._fit(method or blend.rankers[group].method, (group,), _LONGER_SEARCH)
        return Blend(
            blend.rankers | own.rankers,
            np.where(members, own.judged, blend.judged),
            np.where(members, own.fitted, blend.fitted),
        )

    def _group_score(self, blend: Blend, group: str) -> float:
        members = self._held_out.groups == GROUPS.index(group)
        return self.estimator.score(self.judged(blend), members) or 0.0

    def _refuse_leaks(self) -> None:
        refuse_leaky_predictions(self.contest.config, self.predictions)

    def _note_limits(self, blend: Blend) -> None:
        if not len(self._held_out):
            return
        dataset = self.setup.dataset
        counts = np.bincount(dataset.events.item, minlength=dataset.n_items)
        held_out = np.mean(self._held_out.context["item_count"] == 0)
        targets = np.mean(counts[self.setup.targets.item] == 0)
        if targets > held_out + _NOTABLE_SHARE:
            self.progress.note(
                f"{targets:.0%} of the targets are items that nobody rated, against {held_out:.0%} "
                "of the held-out rows, so expect a larger error than the estimate."
            )
