"""The histories of a set of users, and the weighted matrices that sources make from them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from algos.data.candidates import spans, starts_of
from algos.data.dataset import SECONDS_PER_DAY, Dataset, Events
from algos.data.matrices import binary, row_lengths, summed, with_values

# In the sharp view of a history, a step's weight relative to the next newer one.
FAST_DECAY = 0.55
# In the broad view, a step this far back counts half. Older ones fade ever more slowly.
_HALVING_STEPS = 4
_NEGLIGIBLE = 1e-3


@dataclass(frozen=True)
class Histories:
    """One row per query. `events.user` holds row numbers; `users` holds the dataset's users."""

    dataset: Dataset
    users: np.ndarray
    events: Events
    now: float | None = None  # when the data that sources learn from ends
    looks_ahead: bool = True  # False where answers were taken from anywhere in a history

    def __len__(self) -> int:
        return len(self.users)

    @classmethod
    def of(
        cls, dataset: Dataset, events: Events, users: np.ndarray, now: float | None = None
    ) -> Histories:
        """Gather the rows of `events` for each of `users`, who may repeat or have none."""
        return cls(dataset, np.arange(dataset.n_users, dtype=np.int32), events, now).take(users)

    @classmethod
    def of_everyone(cls, dataset: Dataset) -> Histories:
        """Return one history for each user of the dataset."""
        return cls(dataset, np.arange(dataset.n_users, dtype=np.int32), dataset.events)

    def take(self, rows: np.ndarray | slice) -> Histories:
        """Return the queries that a slice, a mask or an array of positions selects."""
        starts = self.starts[:-1][rows]
        sizes = self.starts[1:][rows] - starts
        numbers = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        events = replace(self.events.take(spans(starts, sizes)), user=numbers)
        return replace(self, users=self.users[rows], events=events)

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each query's events start, and where the last one's end."""
        return starts_of(np.bincount(self.events.user, minlength=len(self)))

    def matrix(self, values: np.ndarray | float, where: np.ndarray | None = None) -> csr_array:
        """Add one value per event up into queries x items, for the events that `where` selects."""
        rows, items = self.events.user, self.events.item
        if where is not None:
            rows, items, values = (
                rows[where],
                items[where],
                np.broadcast_to(values, len(rows))[where],
            )
        return summed(rows, items, values, (len(self), self.dataset.n_items))

    @cached_property
    def seen(self) -> csr_array:
        """A 1 for each item in a history."""
        return binary(self.matrix(1))

    @cached_property
    def lengths(self) -> np.ndarray:
        """The number of distinct items in each history."""
        return row_lengths(self.seen)

    @cached_property
    def steps(self) -> np.ndarray:
        """Each event's step, counted across all queries. A basket or an instant is one step."""
        events = self.events
        new_step = np.diff(events.user, prepend=-1) != 0
        if events.basket is not None and self.dataset.ordered:
            new_step[1:] |= (np.diff(events.basket) != 0) | (events.basket[1:] < 0)
            if events.time is not None:
                new_step[1:] &= (np.diff(events.time) != 0) | (np.diff(events.user) != 0)
        elif events.time is not None:
            new_step[1:] |= np.diff(events.time) != 0
        elif self.dataset.ordered:
            new_step[:] = True
        return np.cumsum(new_step)

    @cached_property
    def first_in_step(self) -> np.ndarray:
        """Mark one event for each item of a step, so that a basket's second line is no repeat."""
        first = np.zeros(len(self.events), bool)
        first[
            np.unique(self.steps * self.dataset.n_items + self.events.item, return_index=True)[1]
        ] = True
        return first

    @cached_property
    def newest(self) -> np.ndarray:
        """For each event, the position of its query's last event."""
        return self.starts[1:][self.events.user] - 1

    @cached_property
    def steps_back(self) -> np.ndarray:
        """How many steps before its query's last each event is. Without an order, all are 0."""
        return self.steps[self.newest] - self.steps

    @cached_property
    def days_back(self) -> np.ndarray:
        """Each event's age, from `now` or from its query's last event if that is later."""
        time = self.events.time
        assert time is not None and self.now is not None
        return (np.maximum(time[self.newest], self.now) - time) / SECONDS_PER_DAY

    @cached_property
    def strengths(self) -> np.ndarray:
        """What each event counts for. Weights are damped, since play counts span decades."""
        weight = self.events.weight
        return np.ones(len(self.events), np.float32) if weight is None else np.log2(1 + weight)

    def _faded(self, fading: np.ndarray) -> csr_array:
        """Add up each event's strength times its fading; an item's repeats add less and less."""
        total = self.matrix(fading * self.strengths, fading > _NEGLIGIBLE)
        return with_values(total, np.minimum(total.data, np.sqrt(total.data)))

    @cached_property
    def weighted(self) -> csr_array:
        """The whole history, leaning to its newer part if the answers follow it."""
        return self._faded(1 / (1 + self.steps_back * (self.looks_ahead / _HALVING_STEPS)))

    @cached_property
    def recent(self) -> csr_array:
        """The last few steps."""
        return self._faded(FAST_DECAY**self.steps_back)

    @cached_property
    def last(self) -> csr_array:
        """The last step alone."""
        return self._faded(1.0 * (self.steps_back == 0))

    def of_kind(self, kind: int) -> np.ndarray:
        """Select the events of one type."""
        return np.asarray(self.events.kind == kind)
