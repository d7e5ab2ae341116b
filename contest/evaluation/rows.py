"""Read scores and answers for the rows that requests show."""

__lazy_modules__ = ["contest.evaluation.files", "contest.loading"]

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from contest.errors import ContestError
from contest.evaluation.files import read_own_rows
from contest.evaluation.inputs import ListInputs
from contest.loading import Contest, load_contest
from contest.progress import Progress
from submissions.evaluation.metrics import Metric
from submissions.evaluation.row_metrics import per_request
from submissions.evaluation.scoring import is_graded, require_shared, usage_parts
from submissions.formats.predictions import match_rows
from submissions.formats.rows import RowValues, Shown, holds_ranks, read_row_values
from submissions.tables.arrow import as_arrow, positions
from submissions.tables.table import Column, among, distinct
from submissions.tables.text import counted, shown


@dataclass(frozen=True)
class RowKey:
    """A label for each shown row, and the requests that are scored: all, and by part."""

    labels: np.ndarray
    counts: np.ndarray
    parts: dict[str, np.ndarray]


@dataclass(frozen=True)
class RowInputs:
    """The shown rows are the contest's or, without one, those of the `first` file."""

    lists: ListInputs
    first: Path
    metric: Metric

    @cached_property
    def contest(self) -> Contest | None:
        """The contest, if its submissions are rows."""
        config = self.lists.config
        if config is None or not config.gives_rows:
            return None
        return load_contest(config, self.lists.workspace, Progress())

    @cached_property
    def shown(self) -> Shown:
        """The rows to score."""
        if self.contest:
            return self.contest.shown
        if (found := self.read(self.first)).requests is None:
            raise ContestError(f"{self.first}: does not name the requests. Give --config.")
        return Shown.of(found)

    def read(self, path: Path) -> RowValues:
        """Return a file's values, in its own order."""
        if not self.contest:
            return read_row_values(path)
        return read_own_rows(path, self.contest.config)

    def scores(self, path: Path, needed: np.ndarray | None = None) -> np.ndarray:
        """Return each shown row's score. The `needed` requests, or all, must have them."""
        found, own = self.read(path), self.shown
        if self.metric.name == "logloss" and (bad := (found.scores < 0) | (found.scores > 1)).any():
            raise ContestError(
                f"{path}, line {found.lines[bad.argmax()]}: {found.values[bad.argmax()]:g} is not "
                "a chance, which logloss needs. Give each row a number from 0 to 1."
            )
        if found.requests is not None:
            require_shared(
                "request", found.requests.values, own.requests, (str(path), "the targets")
            )
        rows = own.rows_in(found)
        if (missing := (rows < 0) & (True if needed is None else needed[own.owners])).any():
            raise ContestError(
                f"{path}: has no value for {counted(missing.sum(), 'row')}, the first being "
                f"{own.name(int(missing.argmax()))}. Give every shown row one."
            )
        return np.append(found.scores, 0)[rows]

    def key(self, path: Path) -> RowKey:
        """Read the chosen items, graded rows, or labels as in `237 [0,1,0,0]`."""
        own, labels, usage = self.shown, np.zeros(len(self.shown.owners)), None
        if holds_ranks(path):
            found = read_row_values(path)
            requests, items, grades, lines = found.requests, None, found.values, found.lines
            assert requests is not None
            names = requests.values
        else:
            key = self.lists.key(path)
            is_graded(key, self.metric)
            truth, usage, filled = key.lists, key.usage, ~key.lists.items.empty()
            requests, items = Column(truth.user[filled], truth.users), truth.items.select(filled)
            grades = truth.best_grades(truth.items.codes)[filled]
            names, lines = truth.users, truth.lines[filled]
        require_shared("request", own.requests, names, (str(self.first), str(path)))
        wanted, offered = own.codes(requests, items, len(grades))
        if (unknown := ~among(offered, distinct(wanted))).any():
            row, remedy = unknown.argmax(), "Check the key" if self.contest else "Give --config"
            what = shown(items[row]) if items else "so many rows"
            raise ContestError(
                f"{path}, line {lines[row]}: request {shown(requests[row])} is not known to show "
                f"{what}. {remedy}."
            )
        labels = np.append(grades, 0)[match_rows(as_arrow(wanted), as_arrow(offered))]
        place = positions(own.requests, names)
        counts, parts = usage_parts(usage and usage.select(place), place >= 0)
        return RowKey(labels, counts, parts)

    def outcomes(self, scores: np.ndarray, key: RowKey) -> np.ndarray:
        """Return each request's numerator and denominator; 0 and 0 if it is not scored."""
        rows, sizes = key.counts[self.shown.owners], np.diff(self.shown.starts)[key.counts]
        starts, sums = np.append(0, np.cumsum(sizes)), np.zeros((2, len(key.counts)))
        sums[:, key.counts] = per_request(self.metric, starts, scores[rows], key.labels[rows])
        return sums

    def by_user(self, sums: np.ndarray) -> np.ndarray:
        """Add up the columns of each user's requests, which are not independent."""
        if not self.contest or not self.contest.requests:
            return sums
        requests = self.contest.requests
        users = np.unique(requests.clusters(requests.targets), return_inverse=True)[1]
        return np.array([np.bincount(users, row) for row in sums])
