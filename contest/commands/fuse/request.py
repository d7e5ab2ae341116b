"""What one run of `fuse` is asked to do."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from blending.ensemble.votes import MemberWeights
from contest.errors import ContestError
from contest.progress import Progress
from contest.run_options import RunOptions
from contest.storage.foreign_files import keeping_foreign
from contest.storage.history import History
from contest.storage.workspace import Workspace, is_among

FOLDS = 5
FEWEST_USERS = 25  # to learn from
_MOST_FILES = 200


@dataclass(frozen=True, kw_only=True)
class Request:
    """`lists` settles files that could also be tables."""

    paths: tuple[Path, ...]
    key: Path | None
    output: Path
    workspace: Workspace
    options: RunOptions
    progress: Progress
    lists: bool
    weights: tuple[float, ...] | None = None  # None leaves them to the files' agreement

    def check(self, contest_paths: Iterable[Path]) -> None:
        """Refuse too many files, and an output that would replace something that is read."""
        if not 1 <= len(self.paths) <= _MOST_FILES:
            raise ContestError(f"Give 1 to {_MOST_FILES} files to fuse, not {len(self.paths):,}.")
        weights = np.array([1] * len(self.paths) if self.weights is None else self.weights, float)
        if len(weights) != len(self.paths) or not (
            0 < weights.sum() < np.inf and weights.min() >= 0
        ):
            raise ContestError(
                f"Give --weights one number for each of the {len(self.paths)} files: none "
                "negative, and not all 0."
            )
        output, problem = self.output, None
        inputs = [*self.paths, *filter(None, [self.key]), *contest_paths]
        if is_among(output, inputs):
            problem = "is also an input, which would be lost"
        elif output.resolve().is_relative_to(self.workspace.state.resolve()):
            problem = "is in the folder that holds the cache and the history"
        elif output.suffix.lower() in (".toml", ".xlsx") or output.name == "github.csv":
            problem = "is not a name for a submission"
        if problem:
            raise ContestError(f"{output}: {problem}. Give another --output.")

    def weighed(self, standing: MemberWeights) -> MemberWeights:
        """Put the weights that were asked for in place of those that were found."""
        if self.weights is None:
            return standing
        return replace(standing, weights=np.divide(self.weights, sum(self.weights)))

    def writing(self) -> AbstractContextManager[None]:
        """Wrap the writing of the output, so that what it replaces is not lost."""
        if History(self.workspace).keep(self.output, self.progress):
            return nullcontext()
        return keeping_foreign(self.workspace, self.progress, self.output)

    def folds(self, users: np.ndarray) -> np.ndarray:
        """Deal rows into folds by their users' numbers, so that a user's rows stay together."""
        distinct, user = np.unique(users, return_inverse=True)
        return np.random.default_rng(self.options.seed).permutation(len(distinct))[user] % FOLDS
