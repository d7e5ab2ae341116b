"""Explain the stored blend's predictions in a rating contest."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from algos.data.histories import Histories
from blending.groups import GROUPS
from blending.ratings.blender import INTERCEPT, RatingRanker, RatingRows
from contest.commands.explain.naming import history_of, named
from contest.commands.explain.results import Rated, RatingExplanation
from contest.commands.explain.submitted import ratings_in_place
from contest.commands.explain.unseen import USERS_PER_PAGE, unseen_rows
from contest.pipeline.ratings.job import RatingJob

_BEST_UNSEEN = 10


def _rated(
    job: RatingJob, rankers: Mapping[str, RatingRanker], rows: RatingRows, items: np.ndarray
) -> list[Rated]:
    """Split each prediction into its terms."""
    blender = job.blender
    endless = replace(blender, scale=replace(blender.scale, low=-np.inf, high=np.inf))
    predicted, unclipped = (each.predict(rankers, rows).tolist() for each in (blender, endless))
    rated = []
    for row, item in enumerate(named(job.contest, items)):
        ranker = rankers[GROUPS[rows.groups[row]]]
        models = {name: float(values[row]) for name, values in rows.predictions.items()}
        parts = {name: each * models.get(name, 1) for name, each in ranker.weights.items()}
        parts.setdefault(INTERCEPT, 0.0)
        if ranker.forest is not None:
            parts["trees"] = unclipped[row] - sum(parts.values())
        if clipped := predicted[row] - unclipped[row]:
            parts["clipping"] = clipped
        rated.append(Rated(**item, predicted=predicted[row], parts=parts, models=models))
    return rated


def explain_ratings(
    job: RatingJob, users: Sequence[int], most_targets: int | None = None
) -> list[RatingExplanation]:
    """Explain these distinct users' predictions, in their order. They need not be targets."""
    rankers, contest, targets = job.stored().rankers, job.contest, job.rows[1]
    numbers, known = np.array(users, np.int32), job.setup.dataset
    histories = Histories.of(contest.dataset, contest.dataset.events, numbers)
    membership = job.setup.groups.of(Histories.of(known, known.events, numbers).lengths)
    in_place = ratings_in_place(job, users, job.blender.predict(rankers, targets))
    pages = {}
    for page in np.unique(numbers // USERS_PER_PAGE).tolist():
        rows, items = unseen_rows(job, page)
        pages[page] = rows, items, job.blender.predict(rankers, rows)
    wanted = np.flatnonzero(np.isin(targets.users, numbers))
    owners = targets.users[wanted]

    def explained(query: int, user: int) -> RatingExplanation:
        rows, items, predicted = pages[user // USERS_PER_PAGE]
        own, asked = np.flatnonzero(rows.users == user), wanted[owners == user][:most_targets]
        best = own[np.argsort(-predicted[own], kind="stable")[:_BEST_UNSEEN]]
        return RatingExplanation(
            user=contest.user_ids[user].as_py(),
            group=GROUPS[membership[query]],
            method=rankers[GROUPS[membership[query]]].method,
            is_target=bool(len(asked)),
            in_submission=user in in_place,
            history=history_of(contest, histories, query),
            targets=_rated(job, rankers, targets.take(asked), job.setup.targets.item[asked]),
            unseen=_rated(job, rankers, rows.take(best), items[best]),
        )

    return [explained(query, user) for query, user in enumerate(numbers.tolist())]
