"""Open a contest for work: load it, lock its output folder, and pick the job for its metric."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import scipy.linalg  # noqa: F401  (its BLAS must be loaded before it can be limited)
from threadpoolctl import threadpool_limits

from contest.config import load_config
from contest.loading import load_contest
from contest.pipeline.cluster import check_cluster
from contest.pipeline.job import Job
from contest.pipeline.ranking.job import RankingJob
from contest.progress import Progress
from contest.run_options import RunOptions
from contest.storage.tuned import with_tuned_settings
from contest.storage.workspace import Workspace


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
        contest = load_contest(config, workspace, progress, options.threads)
        if config.is_rating:
            from contest.pipeline.ratings.job import RatingJob

            yield RatingJob(contest, workspace, progress, options)
        else:
            yield RankingJob(contest, workspace, progress, options)
