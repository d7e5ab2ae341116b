"""The events that sources may learn from, with the statistics that many of them share."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from algos.data.arrays import Arrays
from algos.data.dataset import SECONDS_PER_DAY, Dataset, Events
from algos.data.histories import Histories
from algos.data.matrices import (
    column_lengths,
    kept,
    row_lengths,
    row_numbers,
    transposed,
    with_values,
)


class Journal:
    """Where a long fit keeps its state and shows its progress. This one does neither."""

    def load(self) -> Arrays | None:
        """Return what a killed run saved last."""
        return None

    def save(self, state: Arrays) -> None:
        """Keep all that is needed to go on."""

    def track[Step](self, steps: Iterable[Step], label: str, total: int) -> Iterator[Step]:
        """Yield the steps."""
        yield from steps


@dataclass(frozen=True)
class TrainingSet:
    """`dataset.events` holds exactly the rows to learn from: no hidden or ask-only ones."""

    dataset: Dataset
    now: float | None = None  # when those rows end
    seed: int = 0
    threads: int = 1
    fitted: dict[str, Arrays] = field(default_factory=dict)  # the sources fitted on it so far
    fold: str = "targets"  # or a hold-out's name
    pretrained: dict[str, Arrays] = field(default_factory=dict)  # by source; see `Source.pretrain`
    incomplete: np.ndarray | None = None  # marks the users who lost rows to a random split

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        visible: np.ndarray | None = None,
        now: float | None = None,
        *,
        seed: int = 0,
        threads: int = 1,
    ) -> TrainingSet:
        """Keep the rows that may be learned from and that the mask `visible` selects."""
        events = dataset.events
        rows = events.learnable if visible is None else events.learnable & visible
        now = events.end(rows) if now is None else now
        return cls(replace(dataset, events=events.take(rows)), now, seed, threads)

    def last_days(self, days: float) -> TrainingSet:
        """Keep only the newest rows."""
        assert self.events.time is not None and self.now is not None
        return self.only(self.events.time >= self.now - days * SECONDS_PER_DAY)

    def only(self, rows: np.ndarray) -> TrainingSet:
        """Keep the rows that a mask selects."""
        return replace(self, dataset=replace(self.dataset, events=self.events.take(rows)))

    @property
    def events(self) -> Events:
        """The rows to learn from."""
        return self.dataset.events

    @cached_property
    def histories(self) -> Histories:
        """One history for every user of the dataset."""
        users = np.arange(self.dataset.n_users, dtype=np.int32)
        return Histories(self.dataset, users, self.events, self.now)

    @cached_property
    def seen(self) -> csr_array:
        """X, the 0/1 users x items matrix."""
        return self.histories.seen

    @cached_property
    def seen_by(self) -> csr_array:
        """X transposed."""
        return transposed(self.seen)

    @cached_property
    def user_counts(self) -> np.ndarray:
        """n(u), each user's number of distinct items."""
        return row_lengths(self.seen).astype(np.float32)

    @cached_property
    def item_counts(self) -> np.ndarray:
        """n(i), each item's number of distinct users."""
        return column_lengths(self.seen).astype(np.float32)

    @cached_property
    def ages(self) -> np.ndarray:
        """Each event's age in days."""
        assert self.events.time is not None and self.now is not None
        return (self.now - self.events.time) / SECONDS_PER_DAY

    def freshness(self, share_of_span: float) -> np.ndarray:
        """Return 1 for each event, halved whenever this share of the data's span has passed."""
        return 0.5 ** (self.ages / max(float(self.ages.max(initial=0)) * share_of_span, 1e-6))

    def faded(self, share_of_span: float) -> csr_array:
        """Return X with each entry the sum of its events' freshness, at most 1."""
        faded = self.histories.matrix(self.freshness(share_of_span))
        return with_values(faded, np.minimum(faded.data, 1))

    def exposure(self, weights: csr_array) -> np.ndarray:
        """Return each item's score under `X @ weights`, summed over all users, per user it has.

        A high score means less for an item that everybody is given a high score for.
        """
        return (self.item_counts @ weights) / (self.item_counts + 1)

    def capped(self, matrix: csr_array, cap: int | None, *, by_item: bool = False) -> csr_array:
        """Keep at most `cap` entries in each row of X, or of its transpose if `by_item`.

        `matrix` has the same entries as that. The most recent stay; failing an order, a seeded
        sample. Finding neighbours is quadratic in a row's length, so one huge row would
        cost more than all the others.
        """
        lengths = row_lengths(matrix)
        if cap is None or lengths.max(initial=0) <= cap:
            return matrix
        rows = row_numbers(matrix)
        long = np.flatnonzero(lengths[rows] > cap)
        lot = np.random.default_rng([self.seed, by_item]).random(len(long))
        newness = (transposed(self._newness) if by_item else self._newness).data[long]
        order = long[np.lexsort((lot, -newness, rows[long]))]
        keep = np.ones(matrix.nnz, bool)
        keep[order] = long - matrix.indptr[rows[long]] < cap
        return kept(matrix, keep)

    @cached_property
    def _newness(self) -> csr_array:
        """X, with values that are larger for entries whose last event is more recent."""
        events, n_items = self.events, self.dataset.n_items
        when = -self.histories.steps_back if events.time is None else events.time
        codes = events.pair_codes(n_items)[::-1]
        latest = when[::-1][np.unique(codes, return_index=True)[1]].astype(np.float64)
        return csr_array((latest, self.seen.indices, self.seen.indptr), shape=self.seen.shape)
