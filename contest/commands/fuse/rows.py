"""Fuse files that give a score or a rank to each shown row."""

import numpy as np
from scipy.special import expit, logit, ndtri

from algos.data.candidates import Candidates
from blending.ensemble.ratings import learn_weights, rating_standing
from blending.ensemble.votes import weighted_sum
from contest.commands.fuse.request import FEWEST_USERS, FOLDS, Request
from contest.commands.fuse.result import FuseResult, entry_results, validate
from contest.evaluation.rows import RowInputs, RowKey
from contest.loading.layout import layout_of
from contest.pipeline.output import write_rows
from submissions.formats.layout import Layout
from submissions.formats.rows import holds_ranks


def fuse_rows(request: Request, inputs: RowInputs) -> FuseResult:
    """Average chances as log-odds, and anything else by its rank within the request."""
    shown, metric = inputs.shown, inputs.metric
    files = np.array([inputs.scores(path) for path in request.paths])
    lists = Candidates(shown.starts, shown.items.codes, np.zeros(len(shown.owners), np.float32))
    are_chances = bool(((files >= 0) & (files <= 1)).all())
    if are_chances:
        values = logit(np.clip(files, 1e-7, 1 - 1e-7))
    else:
        values = np.array([_normal_scores(lists, own) for own in files])
    standing = request.weighed(rating_standing(values))
    method, validation, scores = "mean", None, None
    fused = weighted_sum(standing.weights, values)
    key = request.key and inputs.key(request.key)
    if key and key.counts.sum() >= FEWEST_USERS:
        method, fused = "learned", _learned(request, lists, values, key, standing.weights)
    fused = expit(fused) if are_chances else fused
    if key:
        outcomes = [inputs.outcomes(own, key) for own in (*files, fused)]
        sums = inputs.by_user(np.array([*(own[0] for own in outcomes), outcomes[0][1]]))
        validation, scores = validate(
            metric, request.paths, sums, request.options.seed, request.progress
        )
    layout = Layout(format="rows", first_line="request,item,score", roles=("user", "item", "score"))
    if inputs.contest:
        layout = layout_of(inputs.contest.config)
    elif holds_ranks(request.paths[0]):
        layout = Layout(format="ranks")
    with request.writing():
        write_rows(request.output, shown, layout, fused)
    return FuseResult(
        output=request.output,
        metric=str(metric),
        method=method,
        rows=len(fused),
        entries=entry_results(request.paths, standing, scores),
        validation=validation,
    )


def _normal_scores(lists: Candidates, scores: np.ndarray) -> np.ndarray:
    levels = np.unique(scores, return_inverse=True)[1]  # float32 would make close scores tie
    above, below = (lists.rescored(sign * levels).ranks() for sign in (1, -1))
    return ndtri(0.5 + (below - above) / lists.spread(2.0 * lists.lengths))


def _learned(
    request: Request, lists: Candidates, values: np.ndarray, key: RowKey, prior: np.ndarray
) -> np.ndarray:
    """Weigh the key's requests by the others' answers, and the remaining ones by all."""
    folds = np.full(len(lists), FOLDS)
    folds[key.counts] = request.folds(np.flatnonzero(key.counts))
    folds, fused = lists.spread(folds), np.empty(values.shape[1])
    centred = np.array([lists.centred(own) for own in (*values, key.labels)])
    scale = centred[:-1].std() / max(centred[-1].std(), 1e-9)
    for fold in range(FOLDS + 1):
        others = centred[:, (folds != fold) & (folds < FOLDS)]
        weights = learn_weights(others[:-1], scale * others[-1], prior)[0]
        weights = weights / weights.sum() if weights.any() else prior
        fused[folds == fold] = weighted_sum(weights, values[:, folds == fold])
    return fused
