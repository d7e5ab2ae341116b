"""Queries: what the targets ask, and what a hold-out asks in their place."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from algos.data.histories import Histories


@dataclass(frozen=True)
class Queries:
    """One row for each query. In a top-N contest a query is a user, and all share one time."""

    ids: np.ndarray  # each one's position in its fold
    histories: Histories  # its user, and the rows that it may see
    given: csr_array | None = None  # queries x items: the items to rank; None to retrieve them
    answers: csr_array | None = None  # queries x items: the labels, which targets lack

    @classmethod
    def of(
        cls, histories: Histories, given: csr_array | None = None, answers: csr_array | None = None
    ) -> Queries:
        """Number some queries from 0."""
        return cls(np.arange(len(histories)), histories, given, answers)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def users(self) -> np.ndarray:
        """Each query's user."""
        return self.histories.users

    @property
    def lengths(self) -> np.ndarray:
        """The number of distinct items in each history."""
        return self.histories.lengths

    def take(self, rows: np.ndarray) -> Queries:
        """Return the queries at these positions."""
        given, answers = (None if m is None else m[rows] for m in (self.given, self.answers))
        return Queries(self.ids[rows], self.histories.take(rows), given, answers)
