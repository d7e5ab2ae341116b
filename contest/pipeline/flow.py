"""`contest blend`, from the config to the submission."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import scipy.linalg  # noqa: F401  (its BLAS must be loaded before it can be limited)
from threadpoolctl import threadpool_limits

from algos.errors import SettingError
from contest.config import Config, load_config
from contest.loading import Contest, load_contest
from contest.pipeline.blend_request import BlendRequest
from contest.pipeline.cluster import check_cluster
from contest.pipeline.job import Job
from contest.pipeline.kept_blend import KeptBlend
from contest.pipeline.ranking.job import RankingJob
from contest.pipeline.ranking.objectives import Objectives, one_objective
from contest.pipeline.submitting import check_output, compared, submit
from contest.progress import Progress
from contest.results import BlendResult
from contest.run_options import RunOptions
from contest.storage.tuned import with_tuned_settings
from contest.storage.workspace import Workspace
lazy from contest.loading.embeddings import Embedder
lazy from contest.pipeline.ratings.job import RatingJob
lazy from contest.pipeline.requests.job import RequestJob


def blend(
    config: Path, out: Path, options: RunOptions, progress: Progress, request: BlendRequest
) -> BlendResult:
    """Learn what is missing or stale, estimate its score, and write the submission."""
    with open_job(config, out, options, progress) as job:  # load
        check_output(job, request)
        job.refuse_leaks()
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
        estimate = result.estimate
        if not request.estimate_only:
            answers = whole.answers(learned) if answers is None else answers  # list
            result = submit(job, answers, result, outcomes, request)  # write
        return compared(job, result, estimate, outcomes)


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
    config_path: Path, out: Path, options: RunOptions, progress: Progress
) -> Iterator[Job]:
    """Yield the contest's job. BLAS gets one thread, because its sums depend on their number."""
    config, workspace = load_config(config_path), Workspace(out)
    if options.scheduler:
        check_cluster(options.scheduler)
    with workspace.locked(), threadpool_limits(1, "blas"):
        workspace = workspace.for_config(config.path, config.metric)
        config = with_tuned_settings(config, workspace, progress)
        contest = _loaded(config, workspace, progress, options.threads)
        kind = RequestJob if config.requests else RatingJob if config.is_rating else RankingJob
        try:
            yield kind(contest, workspace, progress, options)
        except SettingError as error:
            raise config.error(str(error), *error.keys) from None


def _loaded(config: Config, workspace: Workspace, progress: Progress, threads: int) -> Contest:
    if not config.embeddings:
        return load_contest(config, workspace, progress, threads)
    embedder = Embedder(config, workspace.cache, progress)
    embedder.check()
    return embedder.added_to(load_contest(config, workspace, progress, threads))


@contextmanager
def open_blend(
    config: Path, out: Path, options: RunOptions, progress: Progress, objective: str | None = None
) -> Iterator[Job]:
    """Like `open_job`, but a blend that another release stored is first learned again."""
    with open_job(config, out, options, progress) as whole:
        job = one_objective(whole, objective)
        if (stored := job.store.load()) is None or stored.is_from_this_code:
            yield job
            return
    blend(config, out, options, progress, BlendRequest(estimate_only=True))
    with open_job(config, out, options, progress) as whole:
        yield one_objective(whole, objective)
