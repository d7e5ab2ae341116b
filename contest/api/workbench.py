"""One contest and its output folder, with a method for each command."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from algos.errors import AlgorithmError
from contest.api.columns import Ids, columns_of, id_text, write_frame
from contest.api.frames import FrameWriter, Table
from contest.commands.entries import as_files, compare_entries
from contest.commands.explain import ListExplanation, RatingExplanation, explain
from contest.commands.fuse.fuse import fuse
from contest.commands.fuse.result import FuseResult
from contest.config import load_config
from contest.errors import ContestError
from contest.escapes import printable
from contest.evaluation.check import check_submission
from contest.evaluation.compare import Comparison, compare_files
from contest.evaluation.files import read_own_rows
from contest.evaluation.inputs import ListInputs, choose_metric
from contest.evaluation.score import score_file
from contest.loading import Contest, load_contest
from contest.loading.files import inputs_if_readable
from contest.pipeline.blend_request import BlendRequest
from contest.pipeline.flow import blend, open_blend, open_job
from contest.pipeline.job import Job
from contest.pipeline.past_answers import read_answers, unpacked
from contest.progress import Progress
from contest.results import BlendResult, SourcesResult
from contest.run_options import RunOptions
from contest.storage.history import Entry, History
from contest.storage.workspace import Workspace, scratch
from submissions.errors import FileError
from submissions.evaluation.metrics import Metric
from submissions.tables.arrow import take
lazy from contest.commands.export.features import export_features
lazy from contest.commands.export.split import export_split
lazy from contest.commands.report import build_report, write_report

AnyPath = Path | str
Frame = Any  # of pandas, Polars or Arrow, or a sparse matrix
Data = Table | Frame | Mapping[str, Any]  # a mapping is a table of contest.toml
Lists = AnyPath | Frame | Mapping | pd.Series  # the last two give each user's items
Submission = Lists | int  # a number is an id in the history


class _Logged(Progress):
    def note(self, message: str) -> None:
        logging.getLogger("contest").warning(printable(message))


_USUAL, _LOGGED = RunOptions(), _Logged()


@contextmanager
def _own_errors() -> Iterator[None]:
    """Give callers one exception for everything that the command line reports as bad input."""
    try:
        yield
    except (AlgorithmError, FileError, OSError) as error:
        raise ContestError(str(error)) from error


def _rows_frame(contest: Contest, path: Path) -> pd.DataFrame:
    shown = contest.shown
    found, order = read_own_rows(path, contest.config), np.argsort(shown.file_rows)
    values = found.values[shown.rows_in(found)[order]]
    ids = {
        "id" if contest.requests else "user": take(shown.requests, shown.owners[order]),
        "item": shown.items.select(order).cells(),
    }
    last = {"rank": values.astype(int)} if found.are_ranks else {"score": values}
    return pd.DataFrame({name: own.to_pandas() for name, own in ids.items()} | last)


@dataclass(frozen=True)
class Workbench:
    """Make one with `from_config` or `from_frames`. Every method may raise `ContestError`.

    It keeps nothing open. Each call reads the config and the cache under `out` as a command does,
    so calls and commands can take turns.
    """

    config: Path
    out: Path
    options: RunOptions = _USUAL
    progress: Progress = field(default=_LOGGED, repr=False)
    _ids: Mapping[str, Ids] = field(default_factory=dict, repr=False)

    @classmethod
    def from_config(
        cls,
        path: AnyPath = "contest.toml",
        out: AnyPath = ".",
        *,
        options: RunOptions = _USUAL,
        progress: Progress = _LOGGED,
    ) -> Self:
        """Open the contest that a contest.toml describes. Ids come back as text."""
        if not (isinstance(options.seed, int) and 0 <= options.seed < 2**31):
            raise ContestError(f"seed must be a whole number below 2**31, got {options.seed!r}.")
        if not (isinstance(options.threads, int) and options.threads > 0):
            raise ContestError(f"threads must be a whole number above 0, got {options.threads!r}.")
        with _own_errors():
            load_config(path)
        return cls(Path(path).absolute(), Path(out).absolute(), options, progress)

    @classmethod
    def from_frames(
        cls,
        interactions: Data | Sequence[Data] | None = None,
        *,
        metric: str,
        out: AnyPath = ".",
        options: RunOptions = _USUAL,
        progress: Progress = _LOGGED,
        **settings: Any,
    ) -> Self:
        """Make a contest of data frames. Ids come back as the frames have them.

        `settings` are the other keys of contest.toml, with a `Table` or a dict for each table.
        The frames are copied, so later changes to them are not seen.
        """
        writer = FrameWriter(Workspace(Path(out)).state / "frames")
        with _own_errors():
            path = writer.write({"metric": metric, "interactions": interactions, **settings})
        bench = cls.from_config(path, out, options=options, progress=progress)
        return replace(bench, _ids=writer.ids)

    def run_all(self, *, all_users: bool = False) -> SourcesResult:
        """Run and measure every source. The result's `frame()` is the table of sources."""
        with self._job() as job:
            return job.run_all(all_users=all_users)

    def run(
        self, source: str, then: Sequence[str] = (), *, all_users: bool = False
    ) -> SourcesResult:
        """Run and measure one source, passing its lists through the steps in `then`."""
        with self._job() as job:
            return job.run(source, [then] if isinstance(then, str) else then, all_users=all_users)

    def candidates(
        self, source: str, then: Sequence[str] = (), *, all_users: bool = False
    ) -> pd.DataFrame:
        """Return the `user`, `item` and `score` rows of a name in the table of sources."""
        listed = self.run(source.partition(".")[0], then, all_users=all_users).sources
        files = {each.name: each.file for each in listed}
        if not any(files.values()):
            raise ContestError("sources score the shown rows, and have no lists. Use features().")
        if (file := files.get(source)) is None:
            raise ContestError(f"there is no list `{source}`. Use one of: {', '.join(files)}.")
        return self._with_own_ids(pd.read_parquet(file))

    def blend(
        self,
        *,
        group: str | None = None,
        method: str | None = None,
        quick: bool | None = None,
        best: bool = False,
        estimate_only: bool = False,
        scores: AnyPath | Frame | None = None,
        use_feedback: bool = False,
        public_share: float | None = None,
    ) -> BlendResult:
        """Do `contest blend`. The result's `frame()` is the estimate by group."""
        with self._files(scores) as (path,):
            request = BlendRequest(group, method, estimate_only, path, use_feedback, public_share)
            return blend(self.config, self.out, self._options(quick, best), self.progress, request)

    def submission(self, entry: int | None = None) -> pd.DataFrame:
        """Return the submission in place, or a past one: `user`, `item`, and `rank` or `rating`.

        An `id` column comes first where rows have ids of their own. For requests it stands in
        place of `user`, and the last column is `rank` or `score`, as in the file.
        """
        with self._files(self._in_place() if entry is None else entry) as (path,):
            contest = load_contest(load_config(self.config), self._workspace, Progress())
            if faults := check_submission(contest, path):
                raise ContestError(
                    f"{path.name}: does not fit this contest ({faults[0].rule}). "
                    "`contest check` names each fault."
                )
            if contest.config.gives_rows:
                return self._with_own_ids(_rows_frame(contest, path))
            answers, targets = read_answers(contest, path), contest.targets
        if targets.items is None:
            rows, places = np.nonzero(answers >= 0)
            items, last = answers[rows, places], {"rank": places + 1}
        else:
            rows, items, last = np.arange(len(targets)), targets.items, {"rating": answers}
        own = contest.config.has_row_ids
        ids = {"id": take(targets.row_ids, rows)} if own else {}
        ids["user"] = take(contest.user_ids, targets.users[rows])
        ids["item"] = take(contest.item_ids, items)
        columns = {name: values.to_pandas() for name, values in ids.items()}
        return self._with_own_ids(pd.DataFrame(columns | last))

    def score(
        self,
        key: Lists,
        submission: Submission | None = None,
        *,
        metric: str | None = None,
    ) -> dict[str, Any]:
        """Return what `contest score --json` prints, by default for the submission in place."""
        chosen = self._in_place() if submission is None else submission
        with self._files(chosen, key) as (path, key_path):
            return score_file(path, key_path, *self._scoring(metric), self.progress)

    def compare(
        self,
        first: Submission,
        second: Submission,
        key: Lists | None = None,
        *,
        metric: str | None = None,
    ) -> Comparison:
        """Test whether the second submission differs from the first by more than chance."""
        with self._files(*map(_as_named, (first, second)), key) as (*names, key_path):
            seed = self.options.seed
            if key_path is None:
                if metric:
                    raise ContestError(
                        "Hold-outs are scored by the blend's own metric. Give a key."
                    )
                return compare_entries(names[0], names[1], self._workspace, seed)
            with as_files(names, self._workspace) as (one, other):
                return compare_files(
                    one, other, key_path, *self._scoring(metric), self.progress, seed
                )

    def fuse(
        self,
        submissions: Sequence[Submission],
        output: AnyPath,
        key: Lists | None = None,
        *,
        weights: Sequence[float] | None = None,
    ) -> FuseResult:
        """Blend finished submissions into `output`, learning on the key's users if there is one."""
        with self._files(key, *map(_as_named, submissions)) as (key_path, *paths):
            config, workspace = load_config(self.config), self._workspace
            return fuse(
                paths,
                Path(output),
                key_path,
                None,
                config,
                workspace,
                self.options,
                self.progress,
                weights=weights,
            )

    def features(self, output: AnyPath | None = None, *, negatives: float = 1.0) -> pd.DataFrame:
        """Export the feature table, by default to `features` under `out`, and return all of it."""
        with self._job() as job:
            done = export_features(job, Path(output or self.out / "features"), negatives=negatives)
        parts = [pd.read_parquet(done.folder / name) for name in done.rows]
        return self._with_own_ids(pd.concat(parts, ignore_index=True))

    def split(self, output: AnyPath | None = None) -> Path:
        """Export the hold-outs, by default to `split` under `out`, and return that folder."""
        with self._job() as job:
            return export_split(job, Path(output or self.out / "split")).folder

    def explain(
        self, user: object, *, objective: str | None = None
    ) -> ListExplanation | RatingExplanation:
        """Return a user's history, and the stored blend's answer for them with its reasons."""
        with self._submitted_job(objective) as job:
            return explain(job, id_text(user))

    def report(self, *, users: int | None = None, objective: str | None = None) -> Path:
        """Write report.html, whose explorer holds at most `users`, and return its path."""
        with self._submitted_job(objective) as job:
            return write_report(job, build_report(job, users), [])

    def history(self) -> pd.DataFrame:
        """Return the past submissions by id, oldest first. `current` marks the one in place."""
        with _own_errors():
            entries, current = self._history.entries(), self._history.current()
        columns = [each.name for each in fields(Entry)]
        frame = pd.DataFrame(map(asdict, entries), columns=columns).set_index("id")
        frame = frame.drop(columns=["content", "holdout"])
        frame = frame.astype({"estimate": float, "leaderboard": float, "seed": "Int64"})
        return frame.assign(current=[each == current for each in entries])

    def feedback(self, entry: int, score: float | None) -> None:
        """Record or correct a past submission's leaderboard score; None removes it."""
        with _own_errors():
            self._history.record(entry, score)

    def restore(self, entry: int) -> Path:
        """Put a past submission back in place, keeping the file that it replaces."""
        with _own_errors():
            return (
                self.out
                / self._history.restore(entry, self.progress, inputs_if_readable(self.config)).file
            )

    @property
    def _workspace(self) -> Workspace:
        return Workspace(self.out)

    @property
    def _history(self) -> History:
        return History(self._workspace)

    def _options(self, quick: bool | None, best: bool) -> RunOptions:
        usual = self.options.quick and not best
        return replace(self.options, quick=usual if quick is None else quick, best=best)

    def _scoring(self, metric: str | None) -> tuple[Metric, ListInputs]:
        config = load_config(self.config)
        return choose_metric(metric, config), ListInputs(config, self._workspace)

    @contextmanager
    def _job(self) -> Iterator[Job]:
        with _own_errors(), open_job(self.config, self.out, self.options, self.progress) as job:
            yield job

    @contextmanager
    def _submitted_job(self, objective: str | None) -> Iterator[Job]:
        """Open the stored blend that the submission in place came from, if that is known."""
        with _own_errors():
            made = self._history.last_made(load_config(self.config))
            options = self._options(made.quick if made else None, bool(made and made.best))
            with open_blend(self.config, self.out, options, self.progress, objective) as job:
                yield job

    def _in_place(self) -> Path:
        path = self.out / load_config(self.config).submission.file
        if not path.exists():
            raise ContestError(f"{path}: there is no submission yet. Call blend() first.")
        return path

    @contextmanager
    def _files(self, *given: Submission | None) -> Iterator[list[Any]]:
        """Yield a path for each frame, past submission or path, and None for None."""
        with _own_errors(), ExitStack() as stack:

            def path_of(each: Submission | None) -> Path | None:
                if each is None or isinstance(each, str | PathLike):
                    return None if each is None else Path(each)
                if isinstance(each, int | np.integer):
                    entry = self._history.entry(int(each))
                    return stack.enter_context(unpacked(self._history, entry))
                path = stack.enter_context(scratch(self._workspace.cache)) / "frame.parquet"
                write_frame(columns_of(each), path)
                return path

            yield [path_of(each) for each in given]

    def _with_own_ids(self, frame: pd.DataFrame) -> pd.DataFrame:
        own = {name: ids.restored(frame[name]) for name, ids in self._ids.items() if name in frame}
        return frame.assign(**own)


def _as_named(submission: Submission) -> Submission:
    """Spell an id of the history as the command line does."""
    return str(submission) if isinstance(submission, int | np.integer) else submission
