"""Compare two submissions on one key, user by user."""

__lazy_modules__ = [
    "pandas",
    "blending.groups",
    "contest.config",
    "contest.evaluation.groups",
    "contest.evaluation.rows",
]

from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from blending.groups import GROUPS
from contest.config import Config
from contest.errors import ContestError
from contest.evaluation.groups import users_and_groups
from contest.evaluation.inputs import ListInputs, RatingInputs, counted_rows
from contest.evaluation.rows import RowInputs
from contest.progress import Progress
from contest.tabular import Tabular
from submissions.evaluation.metrics import Metric
from submissions.evaluation.rating_metrics import default_threshold, false_positives
from submissions.evaluation.significance import paired_bootstrap
from submissions.tables.arrow import positions, take
from submissions.tables.text import counted


@dataclass(frozen=True, kw_only=True)
class Difference:
    """Two scores, and the second minus the first. A win is a user for whom the second is better."""

    users: int
    first: float
    second: float
    difference: float
    interval: tuple[float, float]
    p_value: float
    wins: int
    losses: int
    ties: int


@dataclass(frozen=True, kw_only=True)
class Saving:
    """What the second file's false positives cost less than the first's."""

    threshold: float
    false_positives: tuple[int, int]
    cost_saved: float
    interval: tuple[float, float]
    p_value: float


@dataclass(frozen=True, kw_only=True)
class Comparison(Difference, Tabular):
    """`better` is "first", "second", or None where chance could explain the difference."""

    metric: str
    better: str | None
    groups: dict[str, Difference]  # empty without a config
    saving: Saving | None = None  # for ratings

    def frame(self) -> pd.DataFrame:
        """Return a row for each group and one for `all`."""
        names = [each.name for each in fields(Difference)]
        parts = self.groups | {"all": self}
        rows = [[getattr(part, name) for name in names] for part in parts.values()]
        return pd.DataFrame(rows, pd.Index(parts, name="group"), names)


def difference(metric: Metric, sums: np.ndarray, seed: int) -> Difference:
    """Compare two files from the first's numerators, the second's, and the denominators.

    `sums` is those three x users. A count is an int.
    """
    sums = sums[:, sums[2] > 0]
    unit = round if metric.is_count else float
    transform = partial(np.multiply, sums[2].sum()) if metric.is_count else metric.of_mean
    first, second = transform(sums[:2].sum(axis=1) / (sums[2].sum() or 1))
    test = paired_bootstrap(*sums, seed=seed, transform=transform)
    gains = np.sign(sums[1] - sums[0]) * ~np.isclose(sums[0], sums[1], rtol=1e-12, atol=0)
    gains *= metric.sign
    return Difference(
        users=len(gains),
        first=unit(first),
        second=unit(second),
        difference=unit(test.difference),
        interval=(unit(test.interval[0]), unit(test.interval[1])),
        p_value=test.p_value,
        wins=int((gains > 0).sum()),
        losses=int((gains < 0).sum()),
        ties=int((gains == 0).sum()),
    )


def error_sums(
    metric: Metric, pair: np.ndarray, actual: np.ndarray, users: np.ndarray
) -> np.ndarray:
    """Return the `sums` of a pair of predictions for each user number."""
    errors = metric.per_row(pair, actual)
    return np.array([np.bincount(users, row) for row in (*errors, None)])


def compare_files(
    first: Path,
    second: Path,
    key_path: Path,
    metric: Metric,
    inputs: ListInputs,
    progress: Progress,
    seed: int = 0,
    threshold: float | None = None,
    cost: float = 1.0,
) -> Comparison:
    """Compare two submissions. A key user with no list in a file scores 0 there."""
    if metric.is_rating:
        return _compare_ratings(
            (first, second), key_path, metric, inputs.config, seed, threshold, cost
        )
    if inputs.scores_rows(metric):
        rows = RowInputs(inputs, first, metric)
        truth = rows.key(key_path)
        one, other = (
            rows.outcomes(rows.scores(path, truth.counts), truth) for path in (first, second)
        )
        return _comparison(metric, rows.by_user(np.array([one[0], other[0], one[1]])), None, seed)
    key, scores = inputs.key(key_path), []
    for path in (first, second):
        found = inputs.submission(path)[1]
        score = inputs.score(found, key, metric, (path, key_path))
        for note in score.notes:
            progress.note(note if note in key.notes + found.notes else f"{path}: {note}")
        if score.missing_users:
            missing = counted(score.missing_users, "user")
            progress.note(f"{path}: has no row for {missing} of the key, who score 0.")
        scores.append(score)
    if not (scores[0].answered & scores[1].answered).any():
        raise ContestError(
            f"{first} and {second} are for different users: none of the key's has a row in both. "
            "Check the files."
        )
    sums = np.array([scores[0].numerator, scores[1].numerator, scores[0].denominator])
    groups = _users_and_groups(inputs.top_n, key.lists.users)[1]
    return _comparison(metric, sums, groups, seed)


def _compare_ratings(
    paths: tuple[Path, Path],
    key_path: Path,
    metric: Metric,
    config: Config | None,
    seed: int,
    threshold: float | None,
    cost: float,
) -> Comparison:
    """Each user's rows are drawn together."""
    inputs = RatingInputs(config)
    key = inputs.read(key_path, is_key=True)
    counts = counted_rows(key)[0]
    pair = np.array([inputs.predictions(path, key)[counts] for path in paths])
    actual = key.values[counts]
    users, row_groups = _users_and_groups(config, take(key.users, counts))
    _, firsts, users = np.unique(users, return_index=True, return_inverse=True)

    threshold = default_threshold(actual) if threshold is None else threshold
    before, after = (np.bincount(users, false_positives(own, actual, threshold)) for own in pair)
    in_total = partial(np.multiply, cost * len(firsts))
    test = paired_bootstrap(after, before, np.ones(len(firsts)), seed=seed, transform=in_total)
    saving = Saving(
        threshold=threshold,
        false_positives=(int(before.sum()), int(after.sum())),
        cost_saved=float(cost * (before.sum() - after.sum())),
        interval=test.interval,
        p_value=test.p_value,
    )
    groups = None if row_groups is None else row_groups[firsts]
    return _comparison(metric, error_sums(metric, pair, actual, users), groups, seed, saving)


def _users_and_groups(config: Config | None, ids: pa.Array) -> tuple[np.ndarray, np.ndarray | None]:
    if config is None:
        return positions(ids, ids), None
    return users_and_groups(config, ids)


def _comparison(
    metric: Metric,
    sums: np.ndarray,
    groups: np.ndarray | None,
    seed: int,
    saving: Saving | None = None,
) -> Comparison:
    overall, by_group, better = difference(metric, sums, seed), {}, None
    if groups is not None:
        for place, name in enumerate(GROUPS):
            if sums[2, groups == place].any():
                by_group[name] = difference(metric, sums[:, groups == place], seed)
    if overall.p_value < 0.05:
        better = "second" if metric.sign * overall.difference > 0 else "first"
    return Comparison(
        **vars(overall), metric=str(metric), better=better, groups=by_group, saving=saving
    )
