"""Requests: queries that come with their own time, their own columns and the rows to rank."""

__lazy_modules__ = ["algos.data.candidates"]

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from algos.data.candidates import Candidates, spans, starts_of

FEWEST_REPEATS = 1.2  # rows for each value, below which a column is no key but a serial number


@dataclass(frozen=True, kw_only=True)
class Requests:
    """The logged requests, in an order that owes nothing to the files, and then the targets.

    Request r shows the rows starts[r]:starts[r + 1]. A column has a value for each request or for
    each row. Tags are numbered from 0, the commonest in the log first; -1 is unknown. A column
    has the narrowest type that holds it, so widen it before any arithmetic.
    """

    starts: np.ndarray  # int64
    n_logged: int
    items: np.ndarray  # int32; without `has_items`, each row's place
    has_items: bool
    places: np.ndarray  # int32: where in its list each row was shown
    labels: np.ndarray  # float32, and 0 for the targets' rows
    users: np.ndarray | None = None  # int32, or -1
    times: np.ndarray | None = None  # float64 Unix seconds
    request_numbers: dict[str, np.ndarray] = field(default_factory=dict)
    request_tags: dict[str, np.ndarray] = field(default_factory=dict)
    row_numbers: dict[str, np.ndarray] = field(default_factory=dict)
    row_tags: dict[str, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def sizes(self) -> np.ndarray:
        """How many rows each request shows."""
        return np.diff(self.starts)

    @cached_property
    def owners(self) -> np.ndarray:
        """Each row's request."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.sizes)

    @property
    def targets(self) -> np.ndarray:
        """The requests to answer."""
        return np.arange(self.n_logged, len(self))

    @property
    def logged_rows(self) -> slice:
        """The rows that have labels."""
        return slice(int(self.starts[self.n_logged]))

    @cached_property
    def is_graded(self) -> bool:
        """Whether labels are other than 0 and 1."""
        return bool(((self.labels != 0) & (self.labels != 1)).any())

    @property
    def shows_items_again(self) -> bool:
        """False where each row has an id of its own, as the offers of a search have."""
        logged = self.items[self.logged_rows]
        return bool(np.count_nonzero(np.bincount(logged)) <= len(logged) / FEWEST_REPEATS)

    def rows_of(self, ids: np.ndarray) -> np.ndarray:
        """Return the rows of these requests, request by request."""
        return spans(self.starts[ids], self.sizes[ids])

    def lists(self, ids: np.ndarray) -> Candidates:
        """Return what these requests show, with scores of 0."""
        items = self.items[self.rows_of(ids)]
        return Candidates(starts_of(self.sizes[ids]), items, np.zeros(len(items), np.float32))

    def clusters(self, ids: np.ndarray) -> np.ndarray:
        """Number some requests so that those of one user, which are not independent, agree."""
        if self.users is None:
            return ids
        return np.where(self.users[ids] < 0, self.users.max() + 1 + ids, self.users[ids])
