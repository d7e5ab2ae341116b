"""Score a file against a key. The config's code is loaded only when there is a config."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from contest.errors import ContestError
from contest.progress import Progress
from contest.workspace import Workspace
from submissions import rating_metrics
from submissions.arrow import take
from submissions.metrics import Metric
from submissions.predictions import match_rows, read_ratings
from submissions.reading import read_key, read_submission
from submissions.scoring import require_shared, score_lists, usage_parts
from submissions.shape import find_shape
from submissions.text import counted, shown

if TYPE_CHECKING:
    from contest.config import Config

_RATING_CONVENTIONS = {
    "rmse": "The root of the mean squared error over the key's rows.",
    "mae": "The mean absolute error over the key's rows.",
}


def score_ranking(
    path: Path,
    key_path: Path,
    metric: Metric,
    config: Config | None,
    workspace: Workspace,
    progress: Progress,
    *,
    lists: bool = False,
) -> dict[str, Any]:
    """Return a top-N score with its counts. `lists` settles files that could also be tables."""
    if config is None:
        submission = read_submission(find_shape(path, lists=lists))
        key = read_key(find_shape(key_path, lists=lists))
    else:
        from contest.judging.files import hints_of, in_submission_terms, read_own_submission

        def row_ids() -> pa.Array:
            from contest.loading import load_contest

            return load_contest(config, workspace, Progress()).targets.row_ids

        _, submission = read_own_submission(path, config, row_ids, lists=lists)
        key_shape = find_shape(key_path, hints_of(config), lists=lists)
        key = read_key(key_shape, liked=config.liked, events=config.holdout.answers)
        key = in_submission_terms(key, submission, config)
    require_shared("user", submission.users, key.lists.users, (str(path), str(key_path)))
    if key.lists.items.empty().all():
        raise ContestError(f"{key_path}: holds users but no answer. Check that it is the key.")
    score = score_lists(submission, key, metric)
    for note in score.notes:
        progress.note(note)
    unit = int if metric.is_count else float
    return {
        "metric": str(metric),
        "score": unit(score.score),
        "users": score.users,
        "missing_users": score.missing_users,
        "other_users": score.other_users,
        "usage": {name: unit(value) for name, value in score.by_usage.items()},
        "convention": metric.convention,
    }


def score_predictions(
    path: Path,
    key_path: Path,
    metric: str,
    config: Config | None,
    threshold: float | None = None,
    cost: float = 1.0,
) -> dict[str, Any]:
    """Return `rmse` or `mae` with the other rating figures. Every key row needs a prediction."""
    hints, layout, row_id = None, None, None
    if config and config.is_rating:
        from contest.judging.files import hints_of
        from contest.loading.layout import layout_of

        hints, layout, row_id = hints_of(config), layout_of(config), config.submission.row_id
    predicted, key = read_ratings(path, hints, layout), read_ratings(key_path, hints)
    row_id = None if row_id and "{id}" in row_id else row_id
    offered, wanted = predicted.ids(row_id), key.ids(row_id)
    require_shared("row", offered, wanted, (str(path), str(key_path)))
    rows = match_rows(wanted, offered)
    counts, parts = usage_parts(key.usage, np.ones(len(rows), bool))
    if (missing := counts & (rows < 0)).any():
        raise ContestError(
            f"{path}: has no prediction for {counted(missing.sum(), 'row')} of the key, the first "
            f"being {shown(wanted[missing.argmax()])} ({key_path}, line "
            f"{key.lines[missing.argmax()]}). Predict every row."
        )
    if not counts.any():
        raise ContestError(f"{key_path}: every row is marked Ignored. Check that it is the key.")
    values = predicted.values[rows]
    figures = asdict(
        rating_metrics.score_ratings(values[counts], key.values[counts], threshold, cost)
    )
    error = getattr(rating_metrics, metric)
    usage = {name: error(values[part], key.values[part]) for name, part in parts.items()}
    return {
        "metric": metric,
        "score": figures[metric],
        "users": len(take(key.users, counts).unique()),
        "rows": int(counts.sum()),
        **figures,
        "usage": usage,
        "convention": _RATING_CONVENTIONS[metric],
    }
