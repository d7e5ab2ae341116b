"""Fuse files of predicted ratings."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from blending.ensemble.ratings import learn_weights, rating_standing, weighted_mean
from blending.ensemble.votes import weighted_sum
from contest.commands.fuse.request import FEWEST_USERS, FOLDS, Request
from contest.commands.fuse.result import FuseResult, entry_results, validate
from contest.commands.fuse.writing import table_layout, write_ratings
from contest.errors import ContestError
from contest.evaluation.compare import error_sums
from contest.evaluation.inputs import RatingInputs, counted_rows
from contest.loading import Contest
from contest.loading.ids import numbered
from contest.loading.layout import layout_of
from submissions.evaluation.metrics import Metric
from submissions.evaluation.scoring import require_shared
from submissions.formats.predictions import Ratings, match_rows, pair_ids
from submissions.tables.arrow import concat, positions, take
from submissions.tables.text import counted, shown


def fuse_ratings(request: Request, metric: Metric, contest: Contest | None) -> FuseResult:
    """Write a rating for each of the contest's targets, or for each row that some file has."""
    progress, inputs = request.progress, RatingInputs(contest.config if contest else None)
    files = [inputs.read(path) for path in request.paths]
    if contest is None:
        columns = _rows_of_files(files)
        layout = table_layout(request.paths[0], None, (*columns, "rating"), request)
        users = positions(columns["user"], numbered([columns["user"]]))
        spellings = [pair_ids(*columns.values()) if "item" in columns else columns["user"]]
    else:
        layout, targets = layout_of(contest.config), contest.targets
        assert targets.items is not None
        pair = take(contest.user_ids, targets.users), take(contest.item_ids, targets.items)
        columns = {"user": targets.row_ids}
        if "item" in layout.roles:
            columns = {"user": pair[0], "item": pair[1]}
        users, spellings = targets.users, [targets.row_ids, pair_ids(*pair)]

    def rows_in(ratings: Ratings) -> np.ndarray:
        """Return where the file has each row, or -1."""
        wanted, offered = spellings[0 if ratings.items is None else -1], ratings.ids()
        other = "the entries" if contest is None else "the contest's targets"
        require_shared("row", offered, wanted, (str(ratings.path), other))
        return match_rows(wanted, offered)

    values = np.array([np.append(each.values, np.nan)[rows_in(each)] for each in files])
    _check_gaps(request, values, spellings[-1])
    standing = request.weighed(rating_standing(values))
    fused = weighted_mean(values, standing.weights)
    values = np.where(np.isnan(values), fused, values)
    method, validation, scores = "mean", None, None
    if request.key:
        key = inputs.read(request.key, is_key=True)
        row = rows_in(key)
        keyed = (row >= 0) & counted_rows(key)[0][row]
        actual = np.where(keyed, key.values[row], np.nan)
        if not keyed.any():
            raise ContestError(f"{key.path}: all the rows that are predicted are marked Ignored.")
        if (n_users := len(np.unique(users[keyed]))) >= FEWEST_USERS:
            method, fused = "learned", _learned(request, values, actual, users, standing.weights)
        else:
            progress.note(
                f"The key has only {counted(n_users, 'user')}, and learning takes {FEWEST_USERS}. "
                "It is used to score the plain mean."
            )
        sums = error_sums(metric, np.vstack([values, fused])[:, keyed], actual[keyed], users[keyed])
        validation, scores = validate(metric, request.paths, sums, request.options.seed, progress)
    with request.writing():
        write_ratings(request.output, layout, columns, fused)
    return FuseResult(
        output=request.output,
        metric=str(metric),
        method=method,
        rows=len(fused),
        entries=entry_results(request.paths, standing, scores),
        validation=validation,
    )


def _rows_of_files(files: Sequence[Ratings]) -> dict[str, pa.Array]:
    """Return the first file's rows, and then those that only later ones have."""
    first, ids = files[0], files[0].ids()
    users, items = [first.users], [first.items]
    for each in files[1:]:
        require_shared("row", each.ids(), first.ids(), (str(each.path), str(first.path)))
        fresh = positions(each.ids(), ids) < 0
        ids = concat([ids, take(each.ids(), fresh)])
        users.append(take(each.users, fresh))
        items.append(None if each.items is None else take(each.items, fresh))
    return {"user": concat(users)} | ({} if first.items is None else {"item": concat(items)})


def _check_gaps(request: Request, values: np.ndarray, ids: pa.Array) -> None:
    gaps = np.isnan(values)
    if (unknown := gaps.all(axis=0)).any():
        raise ContestError(
            f"no file has a prediction for {counted(unknown.sum(), 'target')}, the first being "
            f"{shown(ids[unknown.argmax()])}. Add a file that predicts every row."
        )
    for path, n_gaps in zip(request.paths, gaps.sum(axis=1), strict=True):
        if n_gaps:
            request.progress.note(
                f"{path}: has no prediction for {counted(n_gaps, 'row')}; the others stand in."
            )


def _learned(
    request: Request, values: np.ndarray, actual: np.ndarray, users: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    """Predict the key's rows from other users' answers, and the remaining rows from all."""
    keyed = ~np.isnan(actual)
    folds = np.full(len(actual), FOLDS)
    folds[keyed] = request.folds(users[keyed])
    fused = np.empty(len(actual))
    for fold in range(FOLDS + 1):
        own = folds == fold
        answers = actual[keyed & ~own]
        weights, offset = learn_weights(values[:, keyed & ~own], answers, prior)
        scale = min(values.min(), answers.min()), max(values.max(), answers.max())
        fused[own] = np.clip(weighted_sum(weights, values[:, own]) + offset, *scale)
    return fused
