"""`contest blend`, from the config to the submission."""

__lazy_modules__ = ["contest.pipeline.ratings.job", "contest.pipeline.requests.job"]

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg  # noqa: F401  (its BLAS must be loaded before it can be limited)
from threadpoolctl import threadpool_limits

from algos.errors import SettingError
from algos.trees import check_openmp
from contest.config import Config, load_config
from contest.errors import ContestError
from contest.extras import require_extra
from contest.loading import Contest
from contest.loading.embeddings import load_with_embeddings
from contest.pipeline.best import expected_minutes, with_best_settings
from contest.pipeline.blend_request import BlendRequest
from contest.pipeline.cluster import check_cluster
from contest.pipeline.job import Job
from contest.pipeline.kept_blend import KeptBlend
from contest.pipeline.memory import tasks_within
from contest.pipeline.previous_run import Outcomes, paired
from contest.pipeline.ranking.job import RankingJob
from contest.pipeline.ranking.objectives import Objectives, one_objective
from contest.pipeline.ratings.job import RatingJob
from contest.pipeline.requests.job import RequestJob
from contest.pipeline.submitting import check_output, compared, submit
from contest.progress import Progress
from contest.results import BlendResult
from contest.run_options import RunOptions
from contest.storage.history import History
from contest.storage.tuned import with_tuned_settings
from contest.storage.workspace import Workspace
from submissions.tables.text import counted


def blend(
    config: Config | Path, out: Path, options: RunOptions, progress: Progress, request: BlendRequest
) -> BlendResult:
    """Learn what is missing or stale, estimate its score, and write the submission."""
    if options.best:
        if request.scores:
            raise ContestError("--scores learns nothing, so leave --best out.")
        require_extra("--best", "torch")
    with open_job(config, out, replace(options, best=False), progress, learning=True) as job:
        check_output(job, request)
        job.refuse_leaks()
        made = _best_of(job, request) if options.best else _made(job, request)
        result = made.result
        if not request.estimate_only:
            result = submit(made.job, made.answers(), result, made.outcomes, request)  # list, write
        made.job.trim_cache()
        return compared(made.job, result, made.result.estimate, made.outcomes)


class _Made(NamedTuple):
    job: Job
    result: BlendResult
    outcomes: Outcomes | None
    answers: Callable[[], np.ndarray]


def _made(job: Job, request: BlendRequest) -> _Made:
    whole: Any = job
    answers = None
    if request.scores:
        learned, answers = job.from_scores(request.scores)
    elif isinstance(job, RankingJob) and job.contest.config.objectives:
        whole = Objectives(job)
        learned = [_learned(each, request) for each in whole.jobs]
    else:
        learned = _learned(job, request)
    result = whole.result(learned)
    outcomes = None if result.estimate is None else whole.outcomes(learned)
    return _Made(
        job, result, outcomes, lambda: whole.answers(learned) if answers is None else answers
    )


def _best_of(job: Job, request: BlendRequest) -> _Made:
    """Learn the default blend and the recipe's, and keep the one that does better on hold-outs."""
    minutes = counted(expected_minutes(job.contest, job.options.threads), "minute")
    job.progress.note(
        f"--best takes very roughly {minutes} with no GPU. If stopped, it goes on where it was."
    )
    options = replace(job.options, best=True)
    larger = _job(job.contest, job.workspace, job.progress, options, learning=True)
    usual, best = _made(job, replace(request, group=None)), _made(larger, request)
    if usual.outcomes is None or best.outcomes is None:
        return usual
    gain = paired(usual.outcomes, usual.result.estimate or 0, best.outcomes)
    kept = best if usual.outcomes.metric.sign * (gain.difference or 0) > 0 else usual
    return kept._replace(result=replace(kept.result, over_default=gain))


def _learned(job: Job, request: BlendRequest) -> Any:
    kept = KeptBlend(job, request)
    if (learned := kept.usable()) is None:
        learner = job.learner(kept.method())  # split into hold-outs like the test
        sources = learner.fit_sources()  # fit
        rows = learner.training_rows(sources)  # retrieve candidates, and describe them
        rankers = learner.train(rows)  # train
        learned = kept.replaced_by(learner.validate(rankers, rows))  # validate
    return kept.refined(learned, request.group) if request.group else learned


@contextmanager
def open_job(
    config: Config | Path,
    out: Path,
    options: RunOptions,
    progress: Progress,
    *,
    learning: bool = False,
) -> Iterator[Job]:
    """Yield the contest's job. BLAS gets one thread, because its sums depend on their number."""
    config = load_config(config) if isinstance(config, Path) else config
    workspace = Workspace(out)
    check_openmp()
    if options.scheduler:
        check_cluster(options.scheduler)
    with workspace.locked(), threadpool_limits(1, "blas"):
        workspace = workspace.for_config(config.path, config.metric)
        config = with_tuned_settings(config, workspace, progress)
        contest = load_with_embeddings(config, workspace, progress, options.threads)
        try:
            yield _job(contest, workspace, progress, options, learning)
        except SettingError as error:
            raise config.error(str(error), *error.keys) from None


def _job(
    contest: Contest, workspace: Workspace, progress: Progress, options: RunOptions, learning: bool
) -> Job:
    config = with_best_settings(contest) if options.best else contest.config
    kind = RequestJob if config.requests else RatingJob if config.is_rating else RankingJob
    job = kind(replace(contest, config=config), workspace, progress, options)
    if (tasks := tasks_within(job.forecast(learning), options, progress)) < options.at_once:
        return kind(job.contest, workspace, progress, replace(options, tasks=tasks))
    return job


@contextmanager
def open_blend(
    config: Config, out: Path, progress: Progress, objective: str | None = None, **given: Any
) -> Iterator[Job]:
    """Open the job as the submission in place was made, or the last one, but for `given` options.

    A blend that another release stored is first learned again.
    """
    if not (workspace := Workspace(out)).state.exists():
        raise ContestError(
            f"{out}: holds no blend yet. Run `contest blend` first, or give the --out that it had."
        )
    given = {name: value for name, value in given.items() if value is not None}
    if made := History(workspace).last_made(config):
        best = made.best and "quick" not in given
        given = {"seed": made.seed or 0, "quick": made.quick, "best": best} | given
    options = RunOptions(**given)
    with open_job(config, out, options, progress) as whole:
        job = one_objective(whole, objective)
        if (stored := job.store.load()) is None or stored.is_from_this_code:
            yield job
            return
    blend(config, out, options, progress, BlendRequest(estimate_only=True))
    with open_job(config, out, options, progress) as whole:
        yield one_objective(whole, objective)
