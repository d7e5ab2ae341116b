"""The commands of a top-N contest, as a library."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from blending.groups import GROUPS
from blending.table import Recipe
from contest.blend_store import BlendStore
from contest.cache import Cache
from contest.errors import ContestError
from contest.loading import Contest
from contest.output import check_submission_settings, write_submission
from contest.progress import Progress
from contest.ranking.audition import audition
from contest.ranking.blend import PER_QUERY, Blend, Verdict, load_blend, record_key, save_blend
from contest.ranking.estimate import Judged
from contest.ranking.learning import Learner
from contest.ranking.listing import target_lists
from contest.ranking.running import run_all, run_one
from contest.ranking.setup import set_up
from contest.ranking.stages import Stages
from contest.results import BlendResult, Estimate, GroupResult, SourcesResult
from contest.run_options import RunOptions
from contest.workspace import Workspace


class RankingJob:
    """Everything that is slow is cached, so any command may come first."""

    def __init__(
        self, contest: Contest, workspace: Workspace, progress: Progress, options: RunOptions
    ) -> None:
        self.contest, self.workspace, self.progress = contest, workspace, progress
        self.setup = set_up(contest, options)
        self.stages = Stages(contest, self.setup, Cache(workspace.cache), progress, options)
        self.store = BlendStore(workspace, options.quick)

    def run_all(self, *, all_users: bool = False) -> SourcesResult:
        """Write and measure the lists of every source that the data supports."""
        return run_all(self.stages, self.workspace, all_users)

    def run(self, name: str, then: Sequence[str] = (), *, all_users: bool = False) -> SourcesResult:
        """Write and measure one source's lists, after the named filters or `diversity`."""
        return run_one(self.stages, self.workspace, name, then, all_users)

    def blend(self, *, group: str | None = None, method: str | None = None) -> BlendResult:
        """Learn what is missing or stale, write the submission, and estimate its score."""
        check_submission_settings(self.contest, self.workspace)
        blend = load_blend(self.store, self.stages.key)
        if blend is not None and not group and method and not self._is_all(blend, method):
            blend = None
        if blend is None:
            if group:
                self.progress.note(
                    "No blend is stored for these inputs, so a full one comes first."
                )
            # With --group, --method is that group's alone.
            blend = self._learn((None if group else method) or self.setup.blend.method)
        else:
            self.progress.note(f"Using the blend stored in {self.store.path}.")
            blend = self._judge_edits(blend)
        if group:
            blend = self._refine(blend, group, method)
        if all(record.method == "fusion" for record in blend.records.values()):
            self.progress.note("The data is too small to learn from, so this is plain rank fusion.")
        if self.setup.design.share:
            self.progress.note(
                "A hold-out hides its share on top of the organiser's, so the real score can lie "
                "well outside the interval. The estimate is best used to compare runs."
            )
        lists = target_lists(self.stages, self._recipe(blend), blend)
        submission = write_submission(self.contest, self.workspace, lists)
        return self._result(blend, submission)

    def stored(self) -> tuple[Blend, Recipe]:
        """Return the blend that was learned from these inputs, and how it makes candidates."""
        blend = load_blend(self.store, self.stages.key)
        if blend is None:
            raise ContestError(
                f"{self.workspace.out}: holds no blend for these inputs, settings and seed. "
                "Run `contest blend` first."
            )
        return blend, self._recipe(blend)

    @staticmethod
    def _is_all(blend: Blend, method: str) -> bool:
        methods = {record.method for record in blend.records.values()}
        return methods <= {method, "fusion"}

    def _recipe(self, blend: Blend) -> Recipe:
        return self.setup.recipe(blend.sources, blend.proposers)

    def _saved(self, blend: Blend) -> Blend:
        save_blend(self.store, blend)
        return blend

    def _learn(self, method: str) -> Blend:
        chosen = audition(self.stages)
        recipe = self.setup.recipe(chosen.sources, chosen.proposers)
        return self._saved(Learner(self.stages, recipe, method).learn())

    def _judge_edits(self, blend: Blend) -> Blend:
        """Estimate again for the groups whose weights or strengths were edited by hand."""
        edited = [
            group
            for group, verdict in blend.verdicts.items()
            if verdict.record_key != record_key(blend.records[group])
        ]
        if not edited:
            return blend
        self.progress.note(f"Judging the edited blend for: {', '.join(edited)}.")
        learner = Learner(self.stages, self._recipe(blend), blend.method)
        return self._saved(learner.judge_again(blend, edited))

    def _refine(self, blend: Blend, group: str, method: str | None) -> Blend:
        """Fit the group's own record, and keep the better one unless a method was asked for."""
        stored = blend.records[group].method
        learner = Learner(
            self.stages,
            self._recipe(blend),
            method or (blend.method if stored == "fusion" else stored),
        )
        refined = learner.learn_group(blend, group)
        if refined is None:
            self.progress.note(f"The {group} group is too small to learn from; its blend stays.")
            return blend
        before, after = (self._group_score(each, group) for each in (blend, refined))
        replaces = method is not None or after > before
        self.progress.note(
            f"The {group} group's own blend {'beat' if after > before else 'did not beat'} the "
            f"stored one ({after:.5g} against {before:.5g}), "
            f"{'and replaces it' if replaces else 'which stays'}."
        )
        return self._saved(refined) if replaces else blend

    def _group_score(self, blend: Blend, group: str) -> float:
        return self._estimates(blend)[0][group].estimate or 0.0

    def _estimates(self, blend: Blend) -> tuple[dict[str, Estimate], list[float]]:
        """Return the estimate by group and for "all", then each hold-out's."""
        verdicts: list[Verdict] = list(blend.verdicts.values())
        estimator = self.stages.estimator(Judged.stack([each.judged for each in verdicts]))

        def joined(parts: list[np.ndarray]) -> np.ndarray:
            return np.concatenate(parts or [np.empty(0)])

        gains, at_best, ceilings = (
            joined([getattr(each, name) for each in verdicts]) for name in PER_QUERY
        )
        names = verdicts[0].singles if verdicts else ()
        singles = {name: joined([each.singles[name] for each in verdicts]) for name in names}
        judged_groups = self.setup.groups.of(estimator.judged.lengths)
        sizes = np.bincount(self.setup.groups.of(estimator.target_lengths), minlength=len(GROUPS))
        parts = {group: (judged_groups == at, sizes[at]) for at, group in enumerate(GROUPS)}
        parts["all"] = (judged_groups >= 0, sizes.sum())
        estimates = {
            name: estimator.estimate(gains, at_best, ceilings, singles, among, int(size))
            for name, (among, size) in parts.items()
        }
        return estimates, estimator.by_holdout(gains)

    def _result(self, blend: Blend, submission: Path) -> BlendResult:
        estimates, by_holdout = self._estimates(blend)
        groups = {
            group: GroupResult(
                **asdict(estimates[group]),
                method=record.method,
                weights=dict(record.weights),
                strengths=dict(record.strengths),
            )
            for group, record in blend.records.items()
            if estimates[group].targets
        }
        return BlendResult(
            **asdict(estimates["all"]),
            metric=str(self.setup.metric),
            groups=groups,
            holdouts=by_holdout,
            submission=submission,
        )
