"""Why a user got their list or their predicted ratings."""

__lazy_modules__ = ["contest.commands.explain.ratings", "contest.commands.explain.requests"]

import numpy as np

from contest.commands.explain.lists import explain_lists
from contest.commands.explain.naming import find_user
from contest.commands.explain.ratings import RatingJob, explain_ratings
from contest.commands.explain.requests import RequestJob, explain_requests, find_request
from contest.commands.explain.results import ListExplanation, RatingExplanation
from contest.pipeline.job import Job
from contest.pipeline.ranking.job import RankingJob

__all__ = ["ListExplanation", "RatingExplanation", "explain"]


def explain(job: Job, user: str) -> ListExplanation | RatingExplanation:
    """Return a user's history, and the stored blend's answer for them with its reasons."""
    if isinstance(job, RequestJob):
        return explain_requests(job, np.array([find_request(job.contest, user)]))[0]
    number = find_user(job.contest, user)
    if isinstance(job, RankingJob):
        return explain_lists(job, [number])[0]
    assert isinstance(job, RatingJob)
    return explain_ratings(job, [number])[0]
