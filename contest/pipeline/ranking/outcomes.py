"""A top-N blend's validations, in the form in which runs are compared."""

from dataclasses import replace
from functools import partial

import numpy as np

from blending.validation.estimate import Estimator, ValidationQueries
from contest.loading.ids import scramble
from contest.pipeline.previous_run import Outcomes, id_hashes
from contest.pipeline.ranking.blend import Blend
from contest.pipeline.ranking.stages import Stages


def joined(blend: Blend, name: str) -> np.ndarray:
    """Return one of the validations' arrays for all groups together."""
    return np.concatenate([getattr(each, name) for each in blend.validations.values()] or [[]])


def estimator_of(stages: Stages, blend: Blend) -> Estimator:
    """Return the estimator for a blend's validations, with all that is known about their bias."""
    judged = ValidationQueries.stack([each.judged for each in blend.validations.values()])
    return replace(
        stages.estimator(judged), correction=blend.correction, fused=joined(blend, "fused")
    )


def outcomes_of(stages: Stages, blend: Blend) -> Outcomes:
    """Join the validations of one or more groups."""
    estimator, numerators = estimator_of(stages, blend), joined(blend, "numerators")
    judged, lift = estimator.judged, estimator.lift(numerators, joined(blend, "corrected"))
    return Outcomes(
        metric=stages.setup.metric.convention(),
        numerators=numerators,
        denominators=judged.denominators,
        weights=estimator.weights,
        users=judged.users,
        scale=lift * (estimator.score(judged.denominators) or 0.0),
        scored=len(stages.contest.targets) * float(judged.active_shares.mean()),
        questions=partial(_questions, stages, judged),
    )


def _questions(stages: Stages, judged: ValidationQueries) -> np.ndarray:
    """Hash each query's user, hold-out, length of history and answers."""
    contest = stages.contest
    hashes = id_hashes(contest.user_ids, judged.users)
    for part in (judged.holdouts, judged.lengths):
        hashes = scramble(hashes + part.astype(np.uint64))
    for number, (holdout, _) in enumerate(stages.holdouts):
        answers, by_user = holdout.answers, np.zeros(contest.dataset.n_users, np.uint64)
        sums = np.append(np.uint64(0), np.cumsum(id_hashes(contest.item_ids, answers.indices)))
        by_user[holdout.queries.users] = np.diff(sums[answers.indptr])
        own = judged.holdouts == number
        hashes[own] += by_user[judged.users[own]]
    return hashes
