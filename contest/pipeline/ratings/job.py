"""The commands of a rating contest, as a library."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from algos.data.arrays import Arrays, digest
from algos.data.candidates import Candidates
from algos.ratings.model import Scale, learnable, ratings_of
from algos.splits.rating_folds import HeldOutRatings, draw_folds
from algos.splits.splitters import HoldoutDesign
from blending.groups import GROUPS, masks_of
from blending.ratings.blender import INTERCEPT, RatingBlender, RatingRows
from blending.ratings.train import RatingBlend, RatingLearner
from blending.validation.result import Estimate
from contest.errors import ContestError
from contest.loading import Contest
from contest.loading.ids import scramble
from contest.pipeline.candidate_files import CandidateFile
from contest.pipeline.job import Job
from contest.pipeline.memory import Forecast, of_ratings
from contest.pipeline.previous_run import Outcomes, id_hashes
from contest.pipeline.ratings.leaks import refuse_leaky_predictions
from contest.pipeline.ratings.predictions import Predictions
from contest.pipeline.ratings.setup import set_up, unknown_model
from contest.pipeline.ratings.stored import from_stored_form, stored_form
from contest.progress import Progress
from contest.results import SourceResult, SourcesResult
from contest.run_options import RunOptions
from contest.storage.cache import Cache
from contest.storage.workspace import Workspace

_LONGER_SEARCH = 4
_NOTABLE_SHARE = 0.1


class RatingJob(Job[RatingBlend]):
    """A contest whose answers are ratings."""

    def __init__(
        self, contest: Contest, workspace: Workspace, progress: Progress, options: RunOptions
    ) -> None:
        super().__init__(contest, workspace, progress, options)
        self.setup = setup = set_up(contest, progress, quick=options.quick)
        sizes = contest.config.holdout.model_dump(include={"kind", "items", "share", "days"})
        design = HoldoutDesign(**sizes, given=contest.given, seed=options.seed)

        def draw() -> list[HeldOutRatings]:
            return draw_folds(learnable(contest.dataset), setup.targets, design, setup.blend.rows)

        if not (folds := draw()) and not design.traits.is_random:
            progress.note(
                "No rating can be held out as [holdout] describes, so ratings are hidden at "
                "random. The estimate may be too good."
            )
            design = HoldoutDesign(kind="random", seed=options.seed)
            folds = draw()
        folds = folds[:1] if options.quick else folds
        if not folds:
            progress.note("There are too few ratings to hold any out, so there is no estimate.")
        self.predictions = Predictions(setup, folds, Cache(workspace.cache), progress, options)
        self.estimator = self.predictions.estimator(design.traits.is_random)
        # Other targets may reuse a blend.
        self.key = digest(
            [fold.key for fold in self.predictions.holdouts or [self.predictions.real]],
            [each.model_dump() for each in (setup.groups, setup.blend, *setup.models.values())],
            list(setup.models),
        )

    def forecast(self, learning: bool) -> Forecast:
        return of_ratings(self.contest)

    def run_all(self, *, all_users: bool = False) -> SourcesResult:
        self.refuse_leaks()
        return self._run(list(self.setup.models), self.setup.skipped)

    def run(self, name: str, then: Sequence[str] = (), *, all_users: bool = False) -> SourcesResult:
        if then:
            raise ContestError("--then filters lists, and a rating contest has none. Leave it out.")
        if name in self.setup.skipped:
            reason = self.setup.skipped[name]
            raise self.contest.config.error(f"`{name}` cannot run: {reason}.", "sources", name)
        if name not in self.setup.models:
            raise ContestError(unknown_model(name))
        return self._run([name], {})

    def stored_form(self, blend: RatingBlend) -> tuple[dict[str, Any], Arrays]:
        return stored_form(blend, self.key)

    def from_stored_form(self, document: dict[str, Any], arrays: Arrays) -> RatingBlend:
        return from_stored_form(document, arrays, {INTERCEPT, *self.setup.models}, self.store.file)

    def editable(self, blend: RatingBlend) -> dict[str, set[str]]:
        return {"weights": {INTERCEPT, *self.setup.models}}

    def answers(self, blend: RatingBlend) -> np.ndarray:
        return self.blender.predict(blend.rankers, self.rows[1])

    def outcomes(self, blend: RatingBlend) -> Outcomes:
        estimator, contest = self.estimator, self.contest

        def questions() -> np.ndarray:
            items = np.concatenate([fold.asked.item for fold in self.predictions.holdouts])
            hashes = id_hashes(contest.user_ids, estimator.users)
            ratings = estimator.ratings.view(np.uint64)
            for part in (id_hashes(contest.item_ids, items), estimator.folds, ratings):
                hashes = scramble(hashes) + part.astype(np.uint64)
            return hashes

        return Outcomes(
            metric=contest.config.measure,
            numerators=contest.config.measure.per_row(self.validated(blend), estimator.ratings),
            denominators=np.ones(len(estimator.users)),
            weights=estimator.weights,
            users=estimator.users,
            scored=len(contest.targets),
            questions=questions,
        )

    def estimates(self, blend: RatingBlend) -> tuple[dict[str, Estimate], list[float]]:
        held_out, predicted = self._held_out, self.validated(blend)
        targets = self.setup.groups.masks(self.predictions.lengths(self.predictions.real))
        sizes = {name: int(own.sum()) for name, own in targets.items()}
        estimates = {
            name: self.estimator.estimate(predicted, held_out.predictions, among, sizes[name])
            for name, among in masks_of(held_out.groups).items()
        }
        return estimates, self.estimator.by_fold(predicted)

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
    def blender(self) -> RatingBlender:
        """Learns rankers, and predicts with them."""
        return RatingBlender(
            scale=Scale.of(ratings_of(self.setup.dataset.events)),
            steps=self.setup.blend.anneal_steps,
            trees=self.setup.blend.trees,
            seed=self.predictions.seed,
            lightgbm=self.setup.blend.lightgbm.chosen,
        )

    def _run(self, names: list[str], skipped: dict[str, str]) -> SourcesResult:
        targets, results = self.setup.targets, []
        folds = [*self.predictions.holdouts, self.predictions.real]
        for name, made in self.predictions.of(names, folds).items():
            *held_out, real = (each["values"] for each in made)
            one_each = np.arange(len(targets) + 1)
            with CandidateFile.open(self.contest, self.workspace, name, self.progress) as file:
                file.add(targets.user, Candidates(one_each, targets.item, real.astype(np.float32)))
            score = self.estimator.score(np.concatenate(held_out)) if held_out else None
            seconds = float(sum(each["seconds"] for each in made))
            results.append(SourceResult(name=name, score=score, seconds=seconds, file=file.path))
        return SourcesResult(metric=self.contest.config.metric, sources=results, skipped=skipped)

    def learner(
        self, method: str | None, groups: tuple[str, ...] = GROUPS, effort: int = 1
    ) -> RatingLearner:
        usual, method = self.blender, method or self.setup.blend.method
        blender = replace(
            usual, method=method, steps=usual.steps * effort, trees=usual.trees * effort
        )
        rest = (self.estimator.ratings, groups, self.progress.track, self.options.threads)
        return RatingLearner(blender, lambda: self._held_out, *rest)

    def validated(self, blend: RatingBlend) -> np.ndarray:
        """Return the out-of-sample predictions, moved as far as edits by hand move the blend."""
        scale = self.blender.scale
        edits = self.blender.predict(blend.rankers, self._held_out) - blend.fitted
        return np.clip(blend.validated + edits, scale.low, scale.high)

    def learn_group(self, blend: RatingBlend, group: str, method: str | None) -> RatingBlend | None:
        members = self._held_out.groups == GROUPS.index(group)
        if not self.estimator.weights[members].any():
            return None
        learner = self.learner(method or blend.rankers[group].method, (group,), _LONGER_SEARCH)
        own = learner.validate(learner.train(self._held_out), self._held_out)
        return RatingBlend(
            blend.rankers | own.rankers,
            np.where(members, own.validated, blend.validated),
            np.where(members, own.fitted, blend.fitted),
        )

    def refuse_leaks(self) -> None:
        refuse_leaky_predictions(self.contest.config, self.predictions)

    def note_limits(self, blend: RatingBlend) -> None:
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
