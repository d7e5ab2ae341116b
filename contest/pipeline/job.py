"""The steps of `blend` that are the same for lists and for ratings."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from algos.data.arrays import Arrays
from contest.errors import ContestError
from contest.loading import Contest
from contest.pipeline.blend_request import USUAL_PUBLIC_SHARE, BlendRequest
from contest.pipeline.output import check_submission_settings, write_predictions, write_submission
from contest.pipeline.previous_run import Outcomes, PreviousRun
from contest.progress import Progress
from contest.results import BlendResult, Shifted, SourcesResult
from contest.run_options import RunOptions
from contest.storage.blend_store import BlendStore, Stored
from contest.storage.history import ESTIMATOR_VERSION, History
from contest.storage.workspace import Workspace, is_among

_PLAIN = BlendRequest()


class Job[Blend](ABC):
    """An open contest. Everything that is slow is cached, so any command may come first."""

    def __init__(
        self, contest: Contest, workspace: Workspace, progress: Progress, options: RunOptions
    ) -> None:
        self.contest, self.workspace, self.progress = contest, workspace, progress
        self.options, self.store = options, BlendStore(workspace, options.quick)
        self.history = History(workspace)

    @property
    @abstractmethod
    def key(self) -> str:
        """A hash of the inputs and settings that a blend is learned from."""

    @abstractmethod
    def run_all(self, *, all_users: bool = False) -> SourcesResult:
        """Write and measure the output of every source that the data supports."""

    @abstractmethod
    def run(self, name: str, then: Sequence[str] = (), *, all_users: bool = False) -> SourcesResult:
        """Write and measure one source's output, after the named filters or `diversity`."""

    def blend(self, request: BlendRequest = _PLAIN) -> BlendResult:
        """Learn what is missing or stale, write the submission, and estimate its score."""
        path = check_submission_settings(self.contest, self.workspace)
        if not request.estimate_only:
            self.history.entries()  # a damaged one is better found before the learning than after
        self._refuse_leaks()
        answers = None
        if request.scores:
            if is_among(path, [request.scores]):
                raise ContestError(f"{path}: is where the submission goes. Rename the scores.")
            blend, answers = self._from_scores(request.scores)
        else:
            # With --group, --method is that group's alone.
            group, method = request.group, request.method
            blend = self._stored_or_learned(None if group else method, announce=bool(group))
            blend = self._refine(blend, group, method) if group else blend
        self._note_limits(blend)
        result = replace(self._result(blend), quick=self.options.quick)
        estimate = result.estimate
        outcomes = None if estimate is None else self._outcomes(blend)
        if not request.estimate_only:
            answers = self._answers(blend) if answers is None else answers
            result = replace(self._submit(answers, result, outcomes, request), submission=path)
        if outcomes is None or estimate is None:
            return result
        result = replace(result, shifted=self._shifted(result.estimate or estimate))
        previous = PreviousRun(self.workspace, self.options.quick)
        change = previous.compare_and_replace(outcomes, estimate, self.progress)
        return replace(result, previous=change)

    def summary(self) -> BlendResult:
        """Return the stored blend's estimate. Neither it nor the submission is written."""
        path = self.workspace.out / self.contest.config.submission.file
        self._refuse_leaks()
        blend = self._with_edits_judged(self._stored())
        self._note_limits(blend)
        result = self._result(blend)
        return replace(result, quick=self.options.quick, submission=path if path.exists() else None)

    def _submit(
        self,
        answers: np.ndarray,
        result: BlendResult,
        outcomes: Outcomes | None,
        request: BlendRequest,
    ) -> BlendResult:
        """Write the answers, after any feedback, and enter them in the history."""
        config, origin = self.contest.config, "scores" if request.scores else "blend"
        settings = {
            "methods": {name: each.method for name, each in result.groups.items()},
            "weights": {name: each.weights for name, each in result.groups.items() if each.weights},
            "sources": config.model_dump(mode="json")["sources"],  # tuned ones too
            "scores": request.scores and str(request.scores),
        }
        if request.use_feedback:
            from contest.pipeline.leaderboard import Leaderboard

            share = request.public_share or USUAL_PUBLIC_SHARE
            leaderboard = Leaderboard(self.contest, self.history, self.progress, share)
            answers, result = leaderboard.applied(answers, result, outcomes)
            if mix := {each.entry: each.weight for each in result.feedback[1:] if each.weight}:
                origin, settings = "feedback", settings | {"mix": mix, "public_share": share}
        write = write_predictions if config.is_rating else write_submission
        entry = self.history.submit(
            config.submission.file,
            lambda: write(self.contest, self.workspace, answers),
            self.progress,
            origin=origin,
            metric=result.metric,
            estimate=result.estimate,
            interval=result.interval,
            judged=result.judged,
            estimator=ESTIMATOR_VERSION,
            holdout=outcomes and outcomes.holdout,
            seed=self.options.seed,
            quick=self.options.quick,
            settings={name: value for name, value in settings.items() if value},
            config=config.text,
        )
        return replace(result, entry=entry.id)

    def _shifted(self, estimate: float) -> Shifted | None:
        """Move the estimate by the mean gap between past estimates and their leaderboard scores."""
        config, gaps = self.contest.config, {}
        for each in self.history.entries():
            # A mix's estimate has already leant on the leaderboard.
            is_own = (each.metric, each.file) == (config.metric, config.submission.file)
            is_comparable = each.origin != "feedback" and each.estimator == ESTIMATOR_VERSION
            if (
                is_own
                and is_comparable
                and each.leaderboard is not None
                and each.estimate is not None
            ):
                gaps[each.content] = each.leaderboard - each.estimate
        if not gaps:
            return None
        gap = float(np.mean(list(gaps.values())))
        highest = np.inf if config.is_rating else config.measure.highest(len(self.contest.targets))
        return Shifted(
            estimate=float(np.clip(estimate + gap, 0, highest)), gap=gap, scores=len(gaps)
        )

    def _stored(self) -> Blend:
        stored = self.store.load()
        if stored and not stored.is_from_this_code:
            return self._learned_again(stored, None)
        blend = self._load()
        if blend is None:
            raise ContestError(
                f"{self.workspace.out}: holds no blend for these inputs, settings and seed. "
                f"Run `contest blend{' --quick' * self.options.quick}` first."
            )
        return blend

    def _stored_or_learned(self, method: str | None, announce: bool) -> Blend:
        blend = self._load()
        if blend is not None and (not method or self._methods(blend) <= {method, "fusion"}):
            self.progress.note(f"Using the blend stored in {self.store.path}.")
            return self._judged_and_saved(blend)
        if announce:
            self.progress.note("No blend is stored for these inputs, so a full one comes first.")
        return self._learned_again(self.store.load(), method)

    def _judged_and_saved(self, blend: Blend) -> Blend:
        judged = self._with_edits_judged(blend)
        if judged is not blend:
            self.store.update(*self._stored_form(judged), relearned=())
        return judged

    def _learned_again(self, old: Stored | None, method: str | None) -> Blend:
        """Learn and store a blend. The old one goes into the history, and its edits come along."""
        methods = {each["method"] for each in old.edits.learned.values()} if old else set()
        changes_method = bool(method and not methods <= {method, "fusion"})
        if old and not old.is_from_this_code and old.document["key"] == self.key:
            method = method or max(methods - {"fusion"}, default=None)
        blend = self._learn(method)
        document, arrays = self._stored_form(blend)
        learned = document["groups"]
        if old is None:
            self.store.save(document, arrays, learned)
            return blend
        kept, edited = self.store.archive(old), ", ".join(old.edits.groups)
        if not old.is_from_this_code:
            self.progress.note(
                f"The stored blend was learned by another release, so it was learned again. The "
                f"old one is kept in {kept}."
            )
        if edited and changes_method:
            self.progress.note(f"Your edits were for another method. They are kept in {kept}.")
        elif edited:
            document["groups"], gone = old.edits.applied(learned, self._editable(blend))
            self.progress.note(
                f"Your edits for {edited} are carried over to the new blend"
                + f", except for what it no longer has: {', '.join(sorted(gone))}" * bool(gone)
                + f". The old blend is kept in {kept}."
            )
        self.store.save(document, arrays, learned)
        return blend if document["groups"] == learned else self._judged_and_saved(self._stored())

    def _refine(self, blend: Blend, group: str, method: str | None) -> Blend:
        """Fit the group's own record, and keep the better one unless a method was asked for."""
        refined = self._learn_group(blend, group, method)
        if refined is None:
            self.progress.note(f"The {group} group is too small to learn from; its blend stays.")
            return blend
        before, after = (self._group_score(each, group) for each in (blend, refined))
        beats = after < before if self.contest.config.is_rating else after > before
        replaces = beats or method is not None
        self.progress.note(
            f"The {group} group's own blend {'beat' if beats else 'did not beat'} the stored one "
            f"({after:.5g} against {before:.5g}), "
            f"{'and replaces it' if replaces else 'which stays'}."
        )
        if not replaces:
            return blend
        if (stored := self.store.load()) and group in stored.edits.groups:
            self.progress.note(f"Your edits for {group} are kept in {self.store.archive(stored)}.")
        self.store.update(*self._stored_form(refined), relearned=[group])
        return refined

    def _with_edits_judged(self, blend: Blend) -> Blend:
        """Return the blend itself, unless edits by hand have made its estimate stale."""
        return blend

    @abstractmethod
    def _load(self) -> Blend | None:
        """Return the stored blend, if it was learned from these inputs."""

    @abstractmethod
    def _stored_form(self, blend: Blend) -> tuple[dict[str, Any], Arrays]:
        """Return the document and the arrays that `_load` reads."""

    @abstractmethod
    def _editable(self, blend: Blend) -> dict[str, set[str]]:
        """Return the names that a group's `weights`, and its `strengths`, may hold."""

    @abstractmethod
    def _methods(self, blend: Blend) -> set[str]:
        """Return the methods of the groups' records."""

    @abstractmethod
    def _learn(self, method: str | None) -> Blend:
        """Learn every group's record. None is the config's method."""

    @abstractmethod
    def _learn_group(self, blend: Blend, group: str, method: str | None) -> Blend | None:
        """Return the blend after a longer search for one group; None if that is too small."""

    @abstractmethod
    def _group_score(self, blend: Blend, group: str) -> float: ...

    @abstractmethod
    def _result(self, blend: Blend) -> BlendResult: ...

    @abstractmethod
    def _outcomes(self, blend: Blend) -> Outcomes:
        """Return how a blend that has an estimate did on each judged query."""

    @abstractmethod
    def _refuse_leaks(self) -> None:
        """Stop if an idea of the user's looks as if it saw the rows that hold-outs hide."""

    @abstractmethod
    def _note_limits(self, blend: Blend) -> None:
        """Say what the estimate cannot see."""

    @abstractmethod
    def _answers(self, blend: Blend) -> np.ndarray:
        """Return a list or a rating for each row of the submission."""

    @abstractmethod
    def _from_scores(self, path: Path) -> tuple[Blend, np.ndarray]:
        """Return a blend that stands for an outside ranker, and that ranker's answers."""
