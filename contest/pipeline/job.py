"""An open contest: what each kind must provide for the commands."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from algos.data.arrays import Arrays
from blending.validation.result import Estimate
from contest.errors import ContestError
from contest.loading import Contest
from contest.pipeline.memory import Forecast
from contest.pipeline.previous_run import Outcomes
from contest.progress import Progress
from contest.results import BlendResult, GroupResult, SourcesResult
from contest.run_options import RunOptions
from contest.storage.blend_store import BlendStore
from contest.storage.history import History
from contest.storage.workspace import Workspace


class Learned(Protocol):
    """A blend of any kind. Each group's ranker has a `method` and `weights`."""

    @property
    def rankers(self) -> dict[str, Any]: ...


class Job[Blend: Learned](ABC):
    """Everything that is slow is cached, so any command may come first."""

    key: str  # a hash of the inputs and settings that a blend is learned from

    def __init__(
        self, contest: Contest, workspace: Workspace, progress: Progress, options: RunOptions
    ) -> None:
        self.contest, self.workspace, self.progress = contest, workspace, progress
        self.options, self.store = options, BlendStore(workspace, options.effort)
        self.history = History(workspace)

    def load(self) -> Blend | None:
        """Return the stored blend, if this code learned it from these inputs."""
        if (stored := self.store.load()) is None or not stored.suits(self.key):
            return None
        with self.store.file.checking():
            return self.from_stored_form(stored.document, stored.arrays)

    def stored(self) -> Blend:
        """Like `load`, but there must be one."""
        if (blend := self.load()) is None:
            raise ContestError(
                f"{self.workspace.out}: holds no blend for these inputs, settings and seed. "
                f"Run `contest blend{f' --{self.options.effort}'.rstrip(' -')}` first."
            )
        return blend

    def result(self, blend: Blend) -> BlendResult:
        """Return a blend's estimate and rankers, for each group that has targets."""
        self.note_limits(blend)
        estimates, holdouts = self.estimates(blend)
        groups = {
            name: GroupResult(
                **asdict(estimates[name]),
                method=ranker.method,
                weights=dict(ranker.weights),
                strengths=dict(getattr(ranker, "strengths", {})),
            )
            for name, ranker in blend.rankers.items()
            if estimates[name].targets
        }
        return BlendResult(
            **asdict(estimates["all"]),
            metric=self.contest.config.metric,
            groups=groups,
            holdouts=holdouts,
            quick=self.options.quick,
            best=self.options.best,
        )

    def with_edits_validated(self, blend: Blend) -> Blend:
        """Return the blend itself, unless edits by hand have made its estimate stale."""
        return blend

    def trim_cache(self) -> None:  # noqa: B027
        """Delete what is no longer worth its room, now that the blend is learned."""

    def from_scores(self, path: Path) -> tuple[Blend, np.ndarray]:
        """Return a blend that stands for an outside ranker, and that ranker's answers."""
        raise ContestError("--scores ranks candidates; a rating contest has none. Leave it out.")

    @abstractmethod
    def forecast(self, learning: bool) -> Forecast:
        """Return the memory that it may take to run the sources, or also to learn a blend."""

    @abstractmethod
    def run_all(self, *, all_users: bool = False) -> SourcesResult:
        """Write and measure the output of every source that the data supports."""

    @abstractmethod
    def run(self, name: str, then: Sequence[str] = (), *, all_users: bool = False) -> SourcesResult:
        """Write and measure one source's output, after the named filters or `diversity`."""

    @abstractmethod
    def refuse_leaks(self) -> None:
        """Stop if a source of the user's looks as if it saw the rows that hold-outs hide."""

    @abstractmethod
    def learner(self, method: str | None) -> Any:
        """Return the steps that `flow.blend` takes. None is the config's method."""

    @abstractmethod
    def learn_group(self, blend: Blend, group: str, method: str | None) -> Blend | None:
        """Return the blend after a longer search for one group; None if that is too small."""

    @abstractmethod
    def estimates(self, blend: Blend) -> tuple[dict[str, Estimate], list[float]]:
        """Return the estimate by group and for "all", then each hold-out's."""

    @abstractmethod
    def outcomes(self, blend: Blend) -> Outcomes:
        """Return how a blend that has an estimate did on each validation query."""

    @abstractmethod
    def note_limits(self, blend: Blend) -> None:
        """Say what the estimate cannot see."""

    @abstractmethod
    def answers(self, blend: Blend) -> np.ndarray:
        """Return a list or a rating for each row of the submission."""

    @abstractmethod
    def stored_form(self, blend: Blend) -> tuple[dict[str, Any], Arrays]:
        """Return a document with `groups` and `key`, which people may edit, and the arrays."""

    @abstractmethod
    def from_stored_form(self, document: dict[str, Any], arrays: Arrays) -> Blend:
        """Undo `stored_form`."""

    @abstractmethod
    def editable(self, blend: Blend) -> dict[str, set[str]]:
        """Return the names that a group's `weights`, and its `strengths`, may hold."""
