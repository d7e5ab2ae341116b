"""The commands of a top-N contest, as a library."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from algos.data.arrays import Arrays
from blending.groups import GROUPS
from blending.rankers.group_ranker import GroupRanker, editable
from blending.retrieval.block import Retrieval
from contest.loading import Contest
from contest.pipeline.job import Job
from contest.pipeline.leaks import refuse_leaky_sources
from contest.pipeline.previous_run import Outcomes
from contest.pipeline.ranking.blend import Blend, Validation, load_blend, ranker_key, stored_form
from contest.pipeline.ranking.learning import Learner
from contest.pipeline.ranking.listing import target_lists
from contest.pipeline.ranking.outcomes import estimator_of, joined, outcomes_of
from contest.pipeline.ranking.running import run_all, run_one
from contest.pipeline.ranking.selection import select_sources
from contest.pipeline.ranking.setup import set_up
from contest.pipeline.ranking.stages import Stages
from contest.progress import Progress
from contest.results import BlendResult, Estimate, GroupResult, SourcesResult
from contest.run_options import RunOptions
from contest.storage.cache import Cache
from contest.storage.workspace import Workspace


class RankingJob(Job[Blend]):
    """A contest whose answers are lists."""

    def __init__(
        self, contest: Contest, workspace: Workspace, progress: Progress, options: RunOptions
    ) -> None:
        super().__init__(contest, workspace, progress, options)
        self.setup = set_up(contest, options)
        self.stages = Stages(contest, self.setup, Cache(workspace.cache), progress, options)

    @property
    def key(self) -> str:
        return self.stages.key

    def run_all(self, *, all_users: bool = False) -> SourcesResult:
        """Write and measure the lists of every source that the data supports."""
        self._refuse_leaks()
        return run_all(self.stages, self.workspace, all_users)

    def run(self, name: str, then: Sequence[str] = (), *, all_users: bool = False) -> SourcesResult:
        """Write and measure one source's lists, after the named filters or `diversity`."""
        return run_one(self.stages, self.workspace, name, then, all_users)

    def stored(self) -> tuple[Blend, Retrieval]:
        """Return the blend that was learned from these inputs, and how it makes candidates."""
        blend = self._stored()
        return blend, self._retrieval(blend)

    def _retrieval(self, blend: Blend) -> Retrieval:
        return self.setup.retrieval(blend.sources, blend.retrievers)

    def _load(self) -> Blend | None:
        return load_blend(self.store, self.stages.key)

    def _stored_form(self, blend: Blend) -> tuple[dict[str, Any], Arrays]:
        return stored_form(blend)

    def _editable(self, blend: Blend) -> dict[str, set[str]]:
        return editable(blend.features)

    def _methods(self, blend: Blend) -> set[str]:
        return {ranker.method for ranker in blend.rankers.values()}

    def _learn(self, method: str | None) -> Blend:
        chosen = select_sources(self.stages)
        retrieval = self.setup.retrieval(chosen.sources, chosen.retrievers)
        return Learner(self.stages, retrieval, method or self.setup.blend.method).learn()

    def _with_edits_judged(self, blend: Blend) -> Blend:
        edited = [
            group
            for group, validation in blend.validations.items()
            if validation.ranker_key != ranker_key(blend.rankers[group])
        ]
        if not edited:
            return blend
        self.progress.note(f"Judging the edited blend for: {', '.join(edited)}.")
        return Learner(self.stages, self._retrieval(blend), blend.method).judge_again(blend, edited)

    def _learn_group(self, blend: Blend, group: str, method: str | None) -> Blend | None:
        stored = blend.rankers[group].method
        method = method or (blend.method if stored == "fusion" else stored)
        return Learner(self.stages, self._retrieval(blend), method).learn_group(blend, group)

    def _refuse_leaks(self) -> None:
        refuse_leaky_sources(self.stages)

    def _note_limits(self, blend: Blend) -> None:
        if self._methods(blend) == {"fusion"}:
            self.progress.note("The data is too small to learn from, so this is plain rank fusion.")

    def _answers(self, blend: Blend) -> np.ndarray:
        return target_lists(self.stages, self._retrieval(blend), blend)

    def _outcomes(self, blend: Blend) -> Outcomes:
        return outcomes_of(self.stages, blend)

    def _from_scores(self, path: Path) -> tuple[Blend, np.ndarray]:
        from contest.pipeline.ranking.outside_scores import outside_scores

        outside = outside_scores(self.stages, self.store, path)
        blend = Blend(
            key=self.stages.key,
            method="scores",
            sources=(),
            retrievers={},
            features=(),
            rankers=dict.fromkeys(GROUPS, GroupRanker(method="scores")),
            validations=outside.validations,
            models={},
            correction=outside.correction,
        )
        return blend, outside.lists

    def _group_score(self, blend: Blend, group: str) -> float:
        return self._estimates(blend)[0][group].estimate or 0.0

    def _estimates(self, blend: Blend) -> tuple[dict[str, Estimate], list[float]]:
        """Return the estimate by group and for "all", then each hold-out's."""
        validations: list[Validation] = list(blend.validations.values())
        estimator = estimator_of(self.stages, blend)
        gains, corrected, ceilings = (
            joined(blend, name) for name in ("numerators", "corrected", "ceilings")
        )
        names = validations[0].singles if validations else ()
        singles = {
            name: np.concatenate([each.singles[name] for each in validations]) for name in names
        }
        judged_groups = self.setup.groups.of(estimator.judged.lengths)
        sizes = np.bincount(self.setup.groups.of(estimator.target_lengths), minlength=len(GROUPS))
        parts = {group: (judged_groups == at, sizes[at]) for at, group in enumerate(GROUPS)}
        parts["all"] = (judged_groups >= 0, sizes.sum())
        estimates = {
            name: estimator.estimate(gains, corrected, ceilings, singles, among, int(size))
            for name, (among, size) in parts.items()
        }
        return estimates, estimator.by_holdout(corrected)

    def _result(self, blend: Blend) -> BlendResult:
        estimates, by_holdout = self._estimates(blend)
        groups = {
            group: GroupResult(
                **asdict(estimates[group]),
                method=ranker.method,
                weights=dict(ranker.weights),
                strengths=dict(ranker.strengths),
            )
            for group, ranker in blend.rankers.items()
            if estimates[group].targets
        }
        return BlendResult(
            **asdict(estimates["all"]),
            metric=str(self.setup.metric),
            groups=groups,
            holdouts=by_holdout,
        )
