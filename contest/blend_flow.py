"""The steps of `blend` that are the same for lists and for ratings."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Generic, TypeVar

from contest.blend_store import BlendStore
from contest.errors import ContestError
from contest.loading import Contest
from contest.output import check_submission_settings
from contest.progress import Progress
from contest.results import BlendResult, SourcesResult
from contest.run_options import RunOptions
from contest.workspace import Workspace

Blend = TypeVar("Blend")


class Job(ABC, Generic[Blend]):
    """An open contest. Everything that is slow is cached, so any command may come first."""

    def __init__(
        self, contest: Contest, workspace: Workspace, progress: Progress, options: RunOptions
    ) -> None:
        self.contest, self.workspace, self.progress = contest, workspace, progress
        self.options, self.store = options, BlendStore(workspace, options.quick)

    @abstractmethod
    def run_all(self, *, all_users: bool = False) -> SourcesResult:
        """Write and measure the output of every source that the data supports."""

    @abstractmethod
    def run(self, name: str, then: Sequence[str] = (), *, all_users: bool = False) -> SourcesResult:
        """Write and measure one source's output, after the named filters or `diversity`."""

    def blend(self, *, group: str | None = None, method: str | None = None) -> BlendResult:
        """Learn what is missing or stale, write the submission, and estimate its score."""
        check_submission_settings(self.contest, self.workspace)
        # With --group, --method is that group's alone.
        blend = self._stored_or_learned(None if group else method, announce=bool(group))
        if group:
            blend = self._refine(blend, group, method)
        submission = self._write(blend)
        return replace(self._result(blend), submission=submission)

    def summary(self) -> BlendResult:
        """Return the stored blend's estimate. Neither it nor the submission is written."""
        path = self.workspace.out / self.contest.config.submission.file
        result = self._result(self._with_edits_judged(self._stored()))
        return replace(result, submission=path if path.exists() else None)

    def _stored(self) -> Blend:
        blend = self._load()
        if blend is None:
            raise ContestError(
                f"{self.workspace.out}: holds no blend for these inputs, settings and seed. "
                f"Run `contest blend{' --quick' * self.options.quick}` first."
            )
        return blend

    def _stored_or_learned(self, method: str | None, announce: bool) -> Blend:
        stored = self._load()
        if stored is None or (method and not self._methods(stored) <= {method, "fusion"}):
            if announce:
                self.progress.note(
                    "No blend is stored for these inputs, so a full one comes first."
                )
            blend = self._learn(method)
        else:
            self.progress.note(f"Using the blend stored in {self.store.path}.")
            blend = self._with_edits_judged(stored)
        if blend is not stored:
            self._save(blend)
        return blend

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
        self._save(refined)
        return refined

    def _with_edits_judged(self, blend: Blend) -> Blend:
        """Return the blend itself, unless edits by hand have made its estimate stale."""
        return blend

    @abstractmethod
    def _load(self) -> Blend | None:
        """Return the stored blend, if it was learned from these inputs."""

    @abstractmethod
    def _save(self, blend: Blend) -> None: ...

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
    def _write(self, blend: Blend) -> Path: ...
