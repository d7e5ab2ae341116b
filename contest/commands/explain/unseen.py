"""Ask the rating models about the unrated items that users are likeliest to rate highly.

A rating model keeps nothing between questions, so each question costs a fit. Users are therefore
asked about a page at a time, and the page is cached.
"""

from dataclasses import replace

import numpy as np

from algos.data.arrays import Arrays, array_digest, digest
from algos.data.candidates import Candidates
from algos.data.dataset import Events
from algos.data.histories import Histories
from algos.data.matrices import summed
from algos.ratings.ridge import ExplicitAls
from blending.ratings.blender import RatingRows
from contest.commands.explain.naming import imported
from contest.pipeline.ratings.job import RatingJob
from contest.storage.cache import Cache

USERS_PER_PAGE = 1000
POOL = 2000  # the most rated items
SHORTLIST = 40


def _shortlists(job: RatingJob, users: np.ndarray) -> Arrays:
    """Return each user's best unrated items of the pool, by one quick model."""
    known, whole = job.setup.dataset, job.contest.dataset
    counts = np.bincount(known.events.item, minlength=known.n_items)
    pool = np.argsort(-counts, kind="stable")[:POOL]
    shape = (len(users), known.n_items)
    every = summed(np.repeat(np.arange(len(users)), len(pool)), np.tile(pool, len(users)), 1, shape)
    pairs = Candidates.from_sparse(every)
    pairs = pairs.take(~pairs.among(Histories.of(whole, whole.events, users).seen))
    asked = _rated_next(job, pairs.spread(users), pairs.items)
    best = pairs.rescored(ExplicitAls().predict(known, asked, job.options.seed)).best(SHORTLIST)
    return {"users": best.spread(users), "items": best.items}


def _rated_next(job: RatingJob, users: np.ndarray, items: np.ndarray) -> Events:
    """Date each row as its user's last rating or, with none, as the last of all."""
    events = job.setup.dataset.events
    if events.time is None:
        return Events(user=users, item=items)
    last = np.full(job.setup.dataset.n_users, np.nan)
    np.fmax.at(last, events.user, events.time)
    return Events(user=users, item=items, time=np.nan_to_num(last, nan=events.time.max())[users])


def unseen_rows(job: RatingJob, page: int) -> tuple[RatingRows, np.ndarray]:
    """Return what the blend reads for a page of users' shortlists, and each row's item."""
    first, predictions = page * USERS_PER_PAGE, job.predictions
    users = np.arange(first, min(first + USERS_PER_PAGE, job.setup.dataset.n_users), dtype=np.int32)
    n_items = job.setup.dataset.n_items
    cache = Cache(job.workspace.cache / "unseen" / str(page))
    # The fold's key leaves out the rows that may only be asked about, which also count as rated.
    key = digest(
        predictions.real.key, array_digest({"": job.contest.dataset.events.pair_codes(n_items)})
    )
    short = cache.fetch("shortlists", key, lambda: _shortlists(job, users))
    models = dict(job.setup.models)
    for name in filter(models.__contains__, imported(job.contest)):
        job.progress.note(f"`{name}` has not rated the unseen items, so explicit_als stands in.")
        models[name] = ExplicitAls()
    asked = _rated_next(job, short["users"], short["items"])
    setup = replace(job.setup, targets=asked, models=models)
    unseen = replace(predictions, setup=setup, cache=cache)
    return unseen.rows([unseen.real]), short["items"]
