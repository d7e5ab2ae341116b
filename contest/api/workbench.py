"""One contest and its output folder, with a method for each command."""

__lazy_modules__ = [
    "contest.commands.export.features",
    "contest.commands.export.split",
    "contest.commands.fetch",
    "contest.commands.init",
    "contest.commands.report",
    "contest.commands.trial",
    "extra_data.limits",
    "extra_data.server",
]

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any, Self, Unpack

import pandas as pd

from contest.api.answers import faults_frame, submission_frame
from contest.api.columns import id_text
from contest.api.display import ReportPath, UsualProgress
from contest.api.frames import FrameWriter, Table
from contest.api.session import (
    AnyPath,
    Frame,
    Lists,
    Options,
    Session,
    Submission,
    changed,
    own_errors,
)
from contest.commands.entries import compare
from contest.commands.explain import ListExplanation, RatingExplanation, explain
from contest.commands.export.features import export_features
from contest.commands.export.split import export_split
from contest.commands.fetch import Fetched, fetch_facts, named_repos
from contest.commands.fetch_progress import FetchProgress
from contest.commands.fuse.fuse import fuse
from contest.commands.fuse.result import FuseResult
from contest.commands.init import write_config
from contest.commands.report import build_report, write_report
from contest.commands.trial import LiveTrial, run_trial
from contest.commands.tune.budget import Budget
from contest.commands.tune.result import TuneResult
from contest.config.functions import Functions
from contest.errors import ContestError
from contest.evaluation.compare import Comparison
from contest.evaluation.inputs import choose_metric
from contest.evaluation.score import score_file
from contest.extras import require_optuna
from contest.loading.files import inputs_if_readable
from contest.pipeline.blend_request import BlendRequest
from contest.pipeline.flow import blend
from contest.progress import Progress
from contest.results import BlendResult, SourcesResult
from contest.run_options import RunOptions
from contest.storage import tuned
from contest.storage.history import Entry
from contest.storage.workspace import Workspace
from extra_data import FIELDS
from extra_data.limits import Clock
from extra_data.server import server_at

Data = Table | Frame | Mapping[str, Any]  # a mapping is a table of contest.toml
Plugins = Mapping[str, Mapping[str, Any]]  # by name: the functions, and the source's other keys


class Workbench(Session):
    """Make one with `init`, `from_config` or `from_frames`. Any method may raise `ContestError`.

    It keeps nothing open. Each call reads the config and the cache under `out` as a command does,
    so calls and commands can take turns. `Options` given here hold for every call.
    """

    @classmethod
    def from_config(
        cls,
        path: AnyPath = "contest.toml",
        out: AnyPath = ".",
        *,
        plugins: Plugins | None = None,
        progress: Progress | None = None,
        options: RunOptions | None = None,
        **changes: Unpack[Options],
    ) -> Self:
        """Open the contest that a contest.toml describes. Ids come back as text."""
        functions = {name: Functions.of(name, own) for name, own in (plugins or {}).items()}
        places = Path(path).absolute(), Path(out).absolute()
        return cls(
            *places,
            changed(options or RunOptions(), changes),
            progress or UsualProgress(),
            functions,
        )

    @classmethod
    def init(
        cls,
        folder: AnyPath,
        out: AnyPath = ".",
        *,
        encoding: str = "utf-8",
        user: str | None = None,
        item: str | None = None,
        **more: Any,
    ) -> Self:
        """Write a contest.toml for a folder of files, and open it. An edited one is left alone."""
        with own_errors():
            if not Path(folder).is_dir():
                raise ContestError(
                    f"{folder}: is no folder. Give the one with the contest's files."
                )
            path, _ = write_config(
                Path(folder), Path(out), encoding, again=True, user=user, item=item
            )
        return cls.from_config(path, out, **more)

    @classmethod
    def from_frames(
        cls,
        interactions: Data | Sequence[Data] | None = None,
        *,
        metric: str,
        out: AnyPath = ".",
        **settings: Any,
    ) -> Self:
        """Make a contest of data frames. Ids come back as the frames have them.

        `settings` are the other keys of contest.toml, with a `Table` or a dict for each table, and
        those of `from_config`. The frames are copied, so later changes to them are not seen.
        """
        names = {"options", "plugins", "progress", *Options.__annotations__} & set(settings)
        more = {name: settings.pop(name) for name in names}
        writer = FrameWriter(Workspace(Path(out)).state / "frames")
        with own_errors():
            path = writer.write({"metric": metric, "interactions": interactions, **settings})
        return replace(cls.from_config(path, out, **more), _ids=writer.ids)

    def with_plugin(self, name: str, **keys: Any) -> Self:
        """Return a workbench that also has this source: its functions, and its other keys."""
        return replace(self, _functions={**self._functions, name: Functions.of(name, keys)})

    def run_all(self, *, all_users: bool = False, **options: Unpack[Options]) -> SourcesResult:
        """Run and measure every source. The result's `frame()` is the table of sources."""
        with self._job(options) as job:
            return job.run_all(all_users=all_users)

    def run(
        self,
        source: str,
        then: Sequence[str] = (),
        *,
        all_users: bool = False,
        **options: Unpack[Options],
    ) -> SourcesResult:
        """Run and measure one source, passing its lists through the steps in `then`."""
        with self._job(options) as job:
            return job.run(source, _several(then), all_users=all_users)

    def candidates(self, source: str, then: Sequence[str] = (), **more: Any) -> pd.DataFrame:
        """Do `run`, and return the `user`, `item` and `score` rows of a name in its table."""
        listed = self.run(source.partition(".")[0], then, **more).sources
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
        estimate_only: bool = False,
        scores: AnyPath | Frame | None = None,
        use_feedback: bool = False,
        public_share: float | None = None,
        **options: Unpack[Options],
    ) -> BlendResult:
        """Do `contest blend`. The result's `frame()` is the estimate by group."""
        with self._files(scores) as (path,):
            request = BlendRequest(group, method, estimate_only, path, use_feedback, public_share)
            return blend(self._read(), self.out, self._options(options), self.progress, request)

    def tune(
        self,
        sources: Sequence[str] = (),
        *,
        minutes: float | None = None,
        trials: int | None = None,
        **options: Unpack[Options],
    ) -> TuneResult:
        """Search for better settings of some sources or all, which later calls then use."""
        if not all(each is None or each > 0 for each in (minutes, trials)):
            raise ContestError("minutes and trials must be above 0.")
        require_optuna()
        from contest.commands.tune.tuner import tune  # which imports it

        budget = Budget(minutes, trials)
        with self._job(options) as job:
            return tune(job, self._read(), budget, job.options.seed, _several(sources))

    def tuned_settings(self, *, forget: Collection[str] | bool = False) -> dict[str, Any]:
        """Return the tuned settings in use, after dropping those of some sources or of all."""
        with own_errors():
            if forget:
                tuned.forget(
                    self._read(), self._workspace, () if forget is True else _several(forget)
                )
            return tuned.tuned_settings(self._read(), self._workspace, self.progress)

    def submission(self, entry: int | None = None) -> pd.DataFrame:
        """Return the submission in place, or a past one: `user`, `item`, and `rank` or `rating`.

        An `id` column comes first where rows have ids of their own. For requests it stands in
        place of `user`, and the last column is `rank` or `score`, as in the file.
        """
        with self._files(self._or_in_place(entry)) as (path,):
            return self._with_own_ids(submission_frame(self._contest(), path))

    def check(self, submission: AnyPath | int | None = None) -> pd.DataFrame:
        """Return a row for each breach of the contest's rules; none if the file is valid."""
        with self._files(self._or_in_place(submission)) as (path,):
            return faults_frame(self._contest(), path)

    def score(
        self,
        key: Lists,
        submission: Submission | None = None,
        *,
        metric: str | None = None,
        threshold: float | None = None,
        cost: float = 1.0,
        **conventions: str,
    ) -> dict[str, Any]:
        """Return what `contest score --json` prints, by default for the submission in place."""
        with self._files(self._or_in_place(submission), key) as (path, key_path):
            inputs = self._inputs()
            measure = choose_metric(metric, inputs.config, key_path, **conventions)
            return score_file(path, key_path, measure, inputs, self.progress, threshold, cost)

    def compare(
        self,
        first: Submission,
        second: Submission,
        key: Lists | None = None,
        *,
        seed: int | None = None,
        **scoring: Any,
    ) -> Comparison:
        """Test whether the second differs from the first by more than chance. See `score` too."""
        seed = self._options({} if seed is None else {"seed": seed}).seed
        with self._files(key, first, second, unpack=False) as (key_path, *names):
            return compare(names, key_path, self._inputs(), self.progress, seed, **scoring)

    def fuse(
        self,
        submissions: Sequence[Submission],
        output: AnyPath,
        key: Lists | None = None,
        *,
        weights: Sequence[float] | None = None,
        metric: str | None = None,
        **options: Unpack[Options],
    ) -> FuseResult:
        """Blend finished submissions into `output`, learning on the key's users if there is one."""
        with self._files(key, *submissions, unpack=False) as (key_path, *paths):
            config = self._read()
            measure = choose_metric(metric, config, key_path) if metric else None
            run = (config, self._workspace, self._options(options), self.progress)
            return fuse(paths, Path(output), key_path, measure, *run, weights=weights)

    def features(
        self, output: AnyPath | None = None, *, negatives: float = 1.0, **options: Unpack[Options]
    ) -> pd.DataFrame:
        """Export the feature table, by default to `features` under `out`, and return all of it."""
        with self._job(options) as job:
            done = export_features(job, Path(output or self.out / "features"), negatives=negatives)
        parts = [pd.read_parquet(done.folder / name) for name in done.rows]
        return self._with_own_ids(pd.concat(parts, ignore_index=True))

    def split(self, output: AnyPath | None = None, **options: Unpack[Options]) -> Path:
        """Export the hold-outs, by default to `split` under `out`, and return that folder."""
        with self._job(options) as job:
            return export_split(job, Path(output or self.out / "split")).folder

    def explain(
        self, user: object, *, objective: str | None = None, **options: Unpack[Options]
    ) -> ListExplanation | RatingExplanation:
        """Return a user's history, and the stored blend's answer for them with its reasons."""
        with self._submitted_job(objective, options) as job:
            return explain(job, id_text(user))

    def report(
        self, *, users: int | None = None, objective: str | None = None, **options: Unpack[Options]
    ) -> Path:
        """Write report.html, and return its path, which a notebook shows as the page itself."""
        with self._submitted_job(objective, options) as job:
            return ReportPath(write_report(job, build_report(job, users), []))

    def history(self) -> pd.DataFrame:
        """Return the past submissions by id, oldest first. `current` marks the one in place."""
        with own_errors():
            entries, current = self._history.entries(), self._history.current()
        columns = [each.name for each in fields(Entry)]
        frame = pd.DataFrame(map(asdict, entries), columns=columns).set_index("id")
        frame = frame.drop(columns=["content", "holdout"])
        frame = frame.astype({"estimate": float, "leaderboard": float, "seed": "Int64"})
        return frame.assign(current=[each == current for each in entries])

    def feedback(self, entry: int, score: float | None) -> None:
        """Record or correct a past submission's leaderboard score; None removes it."""
        with own_errors():
            self._history.record(entry, score)

    def restore(self, entry: int) -> Path:
        """Put a past submission back in place, keeping the file that it replaces."""
        with own_errors():
            inputs = inputs_if_readable(self.config)
            return self.out / self._history.restore(entry, self.progress, inputs).file

    def fetch(
        self,
        *,
        api_url: str = "https://api.github.com",
        limit: int | None = None,
        only: Collection[str] = (),
        refresh: bool = False,
    ) -> Fetched:
        """Fetch facts from GitHub, with the token in GITHUB_TOKEN."""
        if unknown := set(_several(only)) - set(FIELDS):
            raise ContestError(f"there is no field `{min(unknown)}`. Use: {', '.join(FIELDS)}.")
        with own_errors():
            server = server_at(api_url, os.environ.get("GITHUB_TOKEN"))
            repos = named_repos(self._read(), self._workspace, self.progress)
            wanted: Any = {"limit": limit, "only": _several(only), "refresh": refresh}
            with closing(FetchProgress(self.progress)) as observer:
                told: Any = {"clock": Clock(), "observer": observer, "progress": self.progress}
                return fetch_facts(repos, self._workspace, server, **wanted, **told)

    def trial(
        self,
        old: AnyPath | int,
        new: AnyPath | int,
        output: AnyPath | None = None,
        outcomes: AnyPath | Frame | None = None,
        *,
        share: float = 0.1,
        salt: str = "trial",
        outcome: str | None = None,
    ) -> LiveTrial:
        """Give a share of users the new answers in `output`, or compare the arms' `outcomes`."""
        with self._files(old, new, output, outcomes) as (one, other, mixed, measured):
            files = {"output": mixed, "outcomes": measured, "outcome_column": outcome}
            return run_trial(one, other, share=share, salt=salt, progress=self.progress, **files)


def _several(names: Collection[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
