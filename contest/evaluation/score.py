"""Score a file against a key."""

__lazy_modules__ = ["contest.evaluation.rows"]

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from contest.evaluation.inputs import ListInputs, RatingInputs, counted_rows
from contest.evaluation.rows import RowInputs
from contest.progress import Progress
from submissions.evaluation import rating_metrics
from submissions.evaluation.metrics import Metric
from submissions.tables.arrow import take


def score_file(
    path: Path,
    key_path: Path,
    metric: Metric,
    inputs: ListInputs,
    progress: Progress,
    threshold: float | None = None,
    cost: float = 1.0,
) -> dict[str, Any]:
    """Return a score with its counts. `threshold` and `cost` are for ratings' false positives."""
    if metric.is_rating:
        return _score_ratings(path, key_path, metric, RatingInputs(inputs.config), threshold, cost)
    if inputs.scores_rows(metric):
        return _score_rows(path, key_path, RowInputs(inputs, path, metric))
    score = inputs.score(inputs.submission(path)[1], inputs.key(key_path), metric, (path, key_path))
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
        "convention": score.convention,
    } | ({"objectives": score.by_objective} if score.by_objective else {})


def _score_rows(path: Path, key_path: Path, inputs: RowInputs) -> dict[str, Any]:
    key, metric = inputs.key(key_path), inputs.metric
    scores, unit = inputs.scores(path, key.counts), int if metric.is_count else float
    parts = {
        name: inputs.outcomes(scores, replace(key, counts=own)) for name, own in key.parts.items()
    }
    sums = inputs.outcomes(scores, key)
    return {
        "metric": str(metric),
        "score": unit(metric.total(*sums)),
        "requests": int(np.count_nonzero(sums[1])),
        "other_requests": int(np.count_nonzero(~key.counts)),
        "usage": {name: unit(metric.total(*own)) for name, own in parts.items()},
        "convention": metric.convention(bool(key.labels.max() > 1)).replace("user", "request"),
    }


def _score_ratings(
    path: Path,
    key_path: Path,
    metric: Metric,
    inputs: RatingInputs,
    threshold: float | None,
    cost: float,
) -> dict[str, Any]:
    key = inputs.read(key_path, is_key=True)
    values, (counts, parts) = inputs.predictions(path, key), counted_rows(key)
    figures = asdict(
        rating_metrics.score_ratings(values[counts], key.values[counts], threshold, cost)
    )
    usage = {name: metric.error(values[part], key.values[part]) for name, part in parts.items()}
    return {
        "metric": str(metric),
        "score": figures[metric.name],
        "users": len(take(key.users, counts).unique()),
        "rows": int(counts.sum()),
        **figures,
        "usage": usage,
        "convention": metric.convention(),
    }
