"""Score a file against a key."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from contest.evaluation.inputs import ListInputs, RatingInputs, counted_rows
from contest.progress import Progress
from contest.storage.workspace import Workspace
from submissions.evaluation import rating_metrics
from submissions.evaluation.metrics import Metric
from submissions.tables.arrow import take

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
    inputs = ListInputs(config, workspace, lists)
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
    inputs = RatingInputs(config)
    key = inputs.read(key_path, is_key=True)
    values, (counts, parts) = inputs.predictions(path, key), counted_rows(key)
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
