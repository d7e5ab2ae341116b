"""Gather all that a report says, as data."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from blending.groups import Groups, masks_of
from contest.commands.explain.lists import explain_lists
from contest.commands.explain.ratings import explain_ratings
from contest.commands.explain.requests import explain_requests
from contest.commands.explain.results import ListExplanation, RatingExplanation
from contest.commands.report.figures import ListFigures, list_figures, shares_of
from contest.commands.report.meanings import group_meanings
from contest.pipeline.job import Job
from contest.pipeline.ranking.job import RankingJob
from contest.pipeline.ratings.job import RatingJob
from contest.pipeline.requests.job import RequestJob
from contest.results import BlendResult
from contest.storage.history import Entry, History
from submissions.evaluation.metrics import RMSE
from submissions.evaluation.significance import paired_bootstrap

BLEND = "the blend"
MOST_TARGETS_SHOWN = 5
_USUAL_USERS = 1000
_FEWEST_RATINGS = 100  # to mark a winner
_USUAL_PLACES = 10_000  # over all of the explorer's lists

Predictions = dict[str, np.ndarray]  # of the held-out ratings, by model


@dataclass(frozen=True, kw_only=True)
class Report:
    """The stored blend, seen from every side."""

    title: str
    summary: BlendResult
    history: list[Entry]
    target_users: int
    noun: str = "user"  # what the explorer lists
    users: Sequence[ListExplanation | RatingExplanation]  # all targets, or a sample
    lists: ListFigures | None = None
    topics: dict[str, float] = field(default_factory=dict)  # each one's share of the lists' parts
    proposers: dict[str, float] = field(default_factory=dict)  # shares of the union's weights
    # In a rating contest: the RMSE of the blend and of each model, by group and for "all".
    errors: dict[str, dict[str, float]] = field(default_factory=dict)
    winners: dict[str, str] = field(default_factory=dict)  # by group, where beyond chance
    groups: dict[str, str] = field(default_factory=dict)  # what each one means


def _topics(users: Sequence[ListExplanation]) -> dict[str, float]:
    """Every listed item counts the same, because groups' methods differ in their units."""
    total: Counter = Counter()
    for item in (item for user in users for item in user.items):
        total.update(shares_of({topic: abs(part) for topic, part in item.parts.items()}))
    return shares_of(dict(total))


def _errors(job: RatingJob, predictions: Predictions) -> dict[str, dict[str, float]]:
    members = masks_of(job.rows[0].groups)
    errors = {
        model: {
            group: score
            for group, among in members.items()
            if (score := job.estimator.score(predicted, among)) is not None
        }
        for model, predicted in predictions.items()
    }
    ranked = sorted((pair for pair in errors.items() if pair[1]), key=lambda pair: pair[1]["all"])
    return dict(ranked)


def _winners(
    job: RatingJob, predictions: Predictions, errors: dict[str, dict[str, float]]
) -> dict[str, str]:
    """Test each group's lowest error against its second lowest, on the same ratings."""
    own, winners = job.estimator, {}
    for group, members in masks_of(job.rows[0].groups).items():
        among = members & (own.weights > 0)
        if among.sum() < _FEWEST_RATINGS or len(errors) < 2:
            continue
        first, second = sorted(errors, key=lambda model: errors[model][group])[:2]
        best, rival = (
            RMSE.per_row(predictions[model], own.ratings)[among] for model in (first, second)
        )
        test = paired_bootstrap(
            best,
            rival,
            np.ones(len(best)),
            weights=own.weights[among],
            clusters=own.users[among],
            seed=0,
        )
        if test.p_value < 0.05:
            winners[group] = first
    return winners


def summary(job: Job) -> BlendResult:
    """Return the stored blend's estimate. Neither it nor the submission is written."""
    path = job.workspace.out / job.contest.config.submission.file
    job.refuse_leaks()
    result = job.result(job.with_edits_validated(job.stored()))
    return replace(result, submission=path if path.exists() else None)


def build_report(job: Job, users: int | None = None) -> Report:
    """Return the report, with at most this many users explained. None suits the lists' length."""
    targets = np.unique(job.contest.targets.users)
    shared: dict = {
        "title": job.contest.config.path.resolve().parent.name,
        "summary": summary(job),
        "history": History(job.workspace).entries(),
        "target_users": len(targets),
        "groups": group_meanings(job.contest.config.section(Groups, "groups")),
    }
    if isinstance(job, RatingJob):
        # Users are numbered by a hash, so the first are a fair sample, and they share their fits.
        sample = targets[: users or _USUAL_USERS].tolist()
        raters = explain_ratings(job, sample, MOST_TARGETS_SHOWN)
        predictions = {BLEND: job.validated(job.stored()), **job.rows[0].predictions}
        errors = _errors(job, predictions)
        winners = _winners(job, predictions, errors)
        return Report(**shared, users=raters, errors=errors, winners=winners)
    if isinstance(job, RequestJob):
        order = np.random.default_rng(job.options.seed).permutation(len(job.contest.targets))
        fitting = np.cumsum(np.diff(job.contest.shown.starts)[order]) <= _USUAL_PLACES
        size = users or np.clip(fitting.sum(), 1, _USUAL_USERS)
        ranked = explain_requests(job, np.sort(order[:size]))
        shared |= {"target_users": len(order), "noun": "request"}
        return Report(**shared, users=ranked, topics=_topics(ranked))
    assert isinstance(job, RankingJob)
    size = users or min(_USUAL_USERS, _USUAL_PLACES // job.experiment.metric.k)
    sample = np.sort(np.random.default_rng(job.options.seed).permutation(targets)[:size]).tolist()
    listed = explain_lists(job, sample)
    return Report(
        **shared,
        users=listed,
        lists=list_figures(job),
        topics=_topics(listed),
        proposers=shares_of(dict(job.stored().retrieval.retrievers or {})),
    )
