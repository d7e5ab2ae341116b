"""What each of the workbench's calls starts with: the config, the options, and frames as files."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from algos.errors import AlgorithmError
from contest.api.columns import Ids, columns_of, write_frame
from contest.api.display import UsualProgress
from contest.config import Config, load_config
from contest.config.functions import Functions
from contest.errors import ContestError
from contest.evaluation.inputs import ListInputs
from contest.loading import Contest, load_contest
from contest.pipeline.flow import open_blend, open_job
from contest.pipeline.job import Job
from contest.progress import Progress
from contest.run_options import RunOptions
from contest.storage.history import History, unpacked
from contest.storage.workspace import Workspace, scratch
from extra_data.errors import FetchError
from submissions.errors import FileError

AnyPath = Path | str
Frame = Any  # of pandas, Polars or Arrow, or a sparse matrix
Lists = AnyPath | Frame | Mapping | pd.Series  # the last two give each user's items
Submission = Lists | int  # a number is an id in the history


class Options(TypedDict, total=False):
    """The command line's options of these names. `memory` is in GB."""

    seed: int
    quick: bool
    best: bool
    threads: int
    memory: float
    scheduler: str


def changed(options: RunOptions, given: Options) -> RunOptions:
    """Return the options with those that are given. `quick` and `best` replace each other."""
    chosen: dict[str, Any] = {name: each for name, each in given.items() if each is not None}
    for name in chosen.keys() - Options.__annotations__:
        raise ContestError(
            f"there is no option `{name}`. Use: {', '.join(Options.__annotations__)}."
        )
    if chosen.get("quick") or chosen.get("best"):
        options = replace(options, quick=False, best=False)
    return replace(options, **chosen)


@contextmanager
def own_errors() -> Iterator[None]:
    """Give callers one exception for everything that the command line reports as bad input."""
    try:
        yield
    except (AlgorithmError, FetchError, FileError, OSError) as error:
        raise ContestError(str(error)) from error


@dataclass(frozen=True)
class Session:
    """Making one checks the config."""

    config: Path
    out: Path
    options: RunOptions = field(default_factory=RunOptions)
    progress: Progress = field(default_factory=UsualProgress, repr=False)
    _functions: Mapping[str, Functions] = field(default_factory=dict, repr=False)
    _ids: Mapping[str, Ids] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        with own_errors():
            self._read()

    @property
    def _workspace(self) -> Workspace:
        return Workspace(self.out)

    @property
    def _history(self) -> History:
        return History(self._workspace)

    def _read(self) -> Config:
        return load_config(self.config, self._functions)

    def _contest(self) -> Contest:
        return load_contest(self._read(), self._workspace, Progress())

    def _inputs(self) -> ListInputs:
        return ListInputs(self._read(), self._workspace)

    def _options(self, given: Options) -> RunOptions:
        return changed(self.options, given)

    @contextmanager
    def _job(self, given: Options) -> Iterator[Job]:
        with (
            own_errors(),
            open_job(self._read(), self.out, self._options(given), self.progress) as job,
        ):
            yield job

    @contextmanager
    def _submitted_job(self, objective: str | None, given: Options) -> Iterator[Job]:
        """Seed and effort are those `given`, else the submission's, else the workbench's."""
        usual = self._options(given)
        chosen: Any = {"threads": usual.threads, "memory": usual.memory, **given}
        with own_errors():
            if not self._history.last_made(self._read()):
                chosen = asdict(usual)
            with open_blend(self._read(), self.out, self.progress, objective, **chosen) as job:
                yield job

    def _or_in_place(self, submission: Submission | None) -> Submission:
        if submission is not None:
            return submission
        path = self.out / self._read().submission.file
        if not path.exists():
            raise ContestError(f"{path}: there is no submission yet. Call blend() first.")
        return path

    @contextmanager
    def _files(self, *given: Submission | None, unpack: bool = True) -> Iterator[list[Any]]:
        """Yield a path for each frame, path or past submission, and None for None.

        Without `unpack`, an id of the history is spelt as on the command line.
        """
        with own_errors(), ExitStack() as stack:

            def path_of(each: Submission | None) -> Path | None:
                if each is None or isinstance(each, str | PathLike):
                    return None if each is None else Path(each)
                if isinstance(each, int | np.integer):
                    if not unpack:
                        return Path(str(each))
                    return stack.enter_context(
                        unpacked(self._history, self._history.entry(int(each)))
                    )
                path = stack.enter_context(scratch(self._workspace.cache)) / "frame.parquet"
                write_frame(columns_of(each), path)
                return path

            yield [path_of(each) for each in given]

    def _with_own_ids(self, frame: pd.DataFrame) -> pd.DataFrame:
        own = {name: ids.restored(frame[name]) for name, ids in self._ids.items() if name in frame}
        return frame.assign(**own)
