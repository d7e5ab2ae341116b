"""Write a blend's answers into the submission and the history, and set them against past runs."""

__lazy_modules__ = ["contest.pipeline.leaderboard"]

from dataclasses import replace

import numpy as np

from contest.errors import ContestError
from contest.pipeline.blend_request import USUAL_PUBLIC_SHARE, BlendRequest
from contest.pipeline.job import Job
from contest.pipeline.leaderboard import Leaderboard
from contest.pipeline.output import check_submission_settings, write_submission
from contest.pipeline.previous_run import Outcomes, PreviousRun
from contest.results import BlendResult, Shifted
from contest.storage.history import ESTIMATOR_VERSION
from contest.storage.workspace import is_among


def check_output(job: Job, request: BlendRequest) -> None:
    """Find what would keep the submission from being written now, and not after the learning."""
    path = check_submission_settings(job.contest, job.workspace)
    if request.scores and is_among(path, [request.scores]):
        raise ContestError(f"{path}: is where the submission goes. Rename the scores.")
    if job.contest.config.gives_rows and not len(job.contest.shown.items):
        raise ContestError("no target has a candidate, so there is no row to write. Check the ids.")
    if request.use_feedback and job.contest.config.gives_rows:
        raise ContestError("--use-feedback mixes lists or ratings. To mix rows, use `fuse`.")
    if request.scores and job.contest.config.gives_rows and not job.contest.requests:
        raise ContestError('--scores gives lists. Set another `format` than "rows".')
    if not request.estimate_only:
        job.history.entries()


def submit(
    job: Job,
    answers: np.ndarray,
    result: BlendResult,
    outcomes: Outcomes | None,
    request: BlendRequest,
) -> BlendResult:
    """Write the answers, after any feedback, and enter them in the history."""
    config, origin = job.contest.config, "scores" if request.scores else "blend"
    settings = {
        "methods": {name: each.method for name, each in result.groups.items()},
        "weights": {name: each.weights for name, each in result.groups.items() if each.weights},
        "sources": config.model_dump(mode="json")["sources"],  # tuned ones too
        "scores": request.scores and str(request.scores),
    }
    if request.use_feedback:
        share = request.public_share or USUAL_PUBLIC_SHARE
        leaderboard = Leaderboard(job.contest, job.history, job.progress, share)
        answers, result = leaderboard.applied(answers, result, outcomes)
        if mix := {each.entry: each.weight for each in result.feedback[1:] if each.weight}:
            origin, settings = "feedback", settings | {"mix": mix, "public_share": share}
    entry = job.history.submit(
        config.submission.file,
        lambda: write_submission(job.contest, job.workspace, answers),
        job.progress,
        origin=origin,
        metric=result.metric,
        estimate=result.estimate,
        interval=result.interval,
        judged=result.judged,
        estimator=ESTIMATOR_VERSION,
        holdout=outcomes and outcomes.holdout,
        seed=job.options.seed,
        quick=job.options.quick,
        best=job.options.best,
        settings={name: value for name, value in settings.items() if value},
        config=config.text,
    )
    if outcomes and origin != "feedback" and not (path := job.history.holdout_path(entry)).exists():
        outcomes.record().save(path)
    return replace(result, entry=entry.id, submission=job.workspace.out / entry.file)


def compared(
    job: Job, result: BlendResult, estimate: float | None, outcomes: Outcomes | None
) -> BlendResult:
    """Add what the leaderboard and the previous run say. `estimate` is from before feedback."""
    if outcomes is None or estimate is None:
        return result
    previous = PreviousRun(job.workspace, job.options.quick)
    change = previous.compare_and_replace(outcomes, estimate, job.progress)
    return replace(result, shifted=_shifted(job, result.estimate or estimate), previous=change)


def _shifted(job: Job, estimate: float) -> Shifted | None:
    """Move the estimate by the mean gap between past estimates and their leaderboard scores."""
    config, gaps = job.contest.config, {}
    own = (config.metric, config.submission.file, ESTIMATOR_VERSION)
    for each in job.history.entries():
        # A mix's estimate has already leant on the leaderboard.
        is_comparable = (
            each.metric,
            each.file,
            each.estimator,
        ) == own and each.origin != "feedback"
        if is_comparable and each.leaderboard is not None and each.estimate is not None:
            gaps[each.content] = each.leaderboard - each.estimate
    if not gaps:
        return None
    gap, highest = np.mean(list(gaps.values())), config.measure.highest(len(job.contest.targets))
    shifted = float(np.clip(estimate + gap, 0, highest))
    return Shifted(estimate=shifted, gap=float(gap), scores=len(gaps))
