"""Read what is judged, with a config or without. Its code is loaded only when there is one."""

__lazy_modules__ = [
    "contest.config",
    "contest.evaluation.files",
    "contest.evaluation.objectives",
    "contest.loading",
    "contest.loading.layout",
]

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from contest.config import Config
from contest.errors import ContestError
from contest.evaluation.files import hints_of, in_submission_terms, read_own_submission
from contest.evaluation.objectives import key_of_objectives
from contest.loading import load_contest
from contest.loading.layout import layout_of
from contest.progress import Progress
from contest.storage.workspace import Workspace
from submissions.evaluation.metrics import Metric
from submissions.evaluation.scoring import Score, require_shared, score_lists, usage_parts
from submissions.formats.nested_key import is_nested, read_nested_key
from submissions.formats.predictions import Ratings, match_rows, read_ratings
from submissions.formats.reading import Key, Lists, read_key, read_submission
from submissions.formats.shape import Shape
from submissions.formats.sniff import find_shape
from submissions.tables.text import counted, shown


def choose_metric(
    text: str | None, config: Config | None, key: Path | None = None, **given: str | None
) -> Metric:
    """Return the metric that is named, or else the config's.

    The `given` conventions go before the config's. With neither, a key of qrels has trec_eval's.
    """
    name = (text or (config.metric if config else "")).strip().lower()
    if not name:
        raise ContestError("Give --metric (such as map@12), or --config with a contest.toml.")
    chosen = {setting: value for setting, value in given.items() if value}
    conventions = dict(config.scoring) if config else {}
    if key and key.is_file() and not config and "@" in name and find_shape(key).format == "qrels":
        conventions = {"denominator": "all", "empty_users": "zero"}
    conventions |= chosen
    try:
        metric = Metric.parse(name, **conventions)
    except ValueError as error:
        raise ContestError(f"{error}.") from None
    if config and config.objectives and metric.is_count:
        raise ContestError(f"{metric} is a count, and [[objectives]] need a mean. Use recall@k.")
    for setting in chosen:
        if metric.is_rating or metric.ignores(setting):
            raise ContestError(
                f"{metric} does not use --{setting.replace('_', '-')}. Leave it out."
            )
    return metric


@dataclass(frozen=True)
class ListInputs:
    """Reads top-N files. `lists` settles those that could also be tables."""

    config: Config | None
    workspace: Workspace
    lists: bool = False

    @property
    def top_n(self) -> Config | None:
        """The config, unless it is a rating contest's and so says nothing about lists."""
        return None if self.config is None or self.config.is_rating else self.config

    def scores_rows(self, metric: Metric) -> bool:
        """Return whether files give every shown row a value, and are not lists of the best."""
        return not metric.is_rating and bool(not metric.k or (self.config and self.config.requests))

    def submission(self, path: Path) -> tuple[Shape, Lists]:
        """Return a submission's shape and lists."""
        if (config := self.top_n) is None:
            shape = find_shape(path, lists=self.lists)
            return shape, read_submission(shape)

        def row_ids() -> pa.Array:
            return load_contest(config, self.workspace, Progress()).targets.row_ids

        return read_own_submission(path, config, row_ids, lists=self.lists)

    def key(self, path: Path) -> Key:
        """Return the answers, under the ids that the file gives them."""
        hints, liked, events = None, None, tuple[str, ...]()
        if (config := self.top_n) is not None:
            hints, liked, events = hints_of(config), config.liked, config.holdout.answers
        shape = find_shape(path, hints, lists=self.lists)

        def read(events: tuple[str, ...]) -> Key:
            if is_nested(shape):
                return read_nested_key(shape, events)
            return read_key(shape, liked=liked, events=events)

        return (
            key_of_objectives(config, shape, read) if config and config.objectives else read(events)
        )

    def score(self, submission: Lists, key: Key, metric: Metric, paths: tuple[Path, Path]) -> Score:
        """Score the lists that were read from the first path on the key from the second."""
        if self.top_n is not None:
            key = in_submission_terms(key, submission, self.top_n)
        require_shared("user", submission.users, key.lists.users, (str(paths[0]), str(paths[1])))
        if key.lists.items.empty().all():
            raise ContestError(f"{paths[1]}: holds users but no answer. Check that it is the key.")
        return score_lists(submission, key, metric)


@dataclass(frozen=True)
class RatingInputs:
    """Reads predicted and true ratings. A top-N contest's config says nothing about them."""

    config: Config | None

    def read(self, path: Path, *, is_key: bool = False) -> Ratings:
        """Return a file's ratings."""
        if self.config is None or not self.config.is_rating:
            return read_ratings(path)
        return read_ratings(path, hints_of(self.config), None if is_key else layout_of(self.config))

    def ids(self, ratings: Ratings) -> pa.Array:
        """Return what names each row, in the same way for every file."""
        row_id = self.config.submission.row_id if self.config and self.config.is_rating else None
        return ratings.ids(None if row_id and "{id}" in row_id else row_id)

    def predictions(self, path: Path, key: Ratings) -> np.ndarray:
        """Return the file's prediction for each row of the key. Each that counts must have one."""
        predicted = self.read(path)
        offered, wanted = self.ids(predicted), self.ids(key)
        require_shared("row", offered, wanted, (str(path), str(key.path)))
        rows = match_rows(wanted, offered)
        if (missing := counted_rows(key)[0] & (rows < 0)).any():
            raise ContestError(
                f"{path}: has no prediction for {counted(missing.sum(), 'row')} of the key, the "
                f"first being {shown(wanted[missing.argmax()])} ({key.path}, line "
                f"{key.lines[missing.argmax()]}). Predict every row."
            )
        return predicted.values[rows]


def counted_rows(key: Ratings) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Mark the key's rows that count, and those of each part such as Public."""
    counts, parts = usage_parts(key.usage, np.ones(len(key.values), bool))
    if len(counts) and not counts.any():
        raise ContestError(f"{key.path}: every row is marked Ignored. Check that it is the key.")
    return counts, parts
