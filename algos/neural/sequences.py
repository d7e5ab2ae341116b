"""Histories as one stream of tokens, and the rows of it that a model is shown."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array


@dataclass(frozen=True)
class Sequences:
    """Events sorted by user, oldest first. `marks` is events x what else is known, as numbers."""

    users: np.ndarray
    steps: np.ndarray  # rising; the events of one step have no order
    items: np.ndarray
    marks: np.ndarray
    n_items: int

    @cached_property
    def has_next(self) -> np.ndarray:
        """Whether the same user has a later event."""
        return np.diff(self.users, append=-1) == 0

    @cached_property
    def has_repeats(self) -> bool:
        """Whether users come back to items, beyond the odd copy of a row."""
        return bool(self._first_places.nnz < 0.99 * len(self.users))

    def take(self, rows: np.ndarray) -> Self:
        """Keep the events that a mask or positions select."""
        columns = (self.users, self.steps, self.items, self.marks)
        users, steps, items, marks = (each[rows] for each in columns)
        return type(self)(users, steps, items, marks, self.n_items)

    def shuffled(self, random: np.random.Generator) -> Self:
        """Put each step's events in a random order."""
        return self.take(np.argsort(self.steps + random.random(len(self.steps)), kind="stable"))

    def seen_before(self, places: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Return places x items: whether the user has had the item, up to and at that place."""
        users, row = np.unique(self.users[places], return_inverse=True)
        firsts = self._first_places[users][:, items].toarray().astype(np.uint32) - np.uint32(1)
        return firsts[row] <= places.astype(np.uint32)[:, None]  # 0, for never, has wrapped round

    @cached_property
    def _first_places(self) -> csr_array:
        """Users x items: one more than where the pair first occurs in the stream."""
        first = np.unique(self.users.astype(np.int64) * self.n_items + self.items, True)[1]
        shape = (int(self.users.max(initial=0)) + 1, self.n_items)
        return csr_array((first + 1, (self.users[first], self.items[first])), shape=shape)

    def epoch(self, window: int, rows: int, random: np.random.Generator) -> Iterator[np.ndarray]:
        """Yield batches of rows x `window` positions, with -1 for padding.

        Short histories share a row and long ones span several, cut elsewhere in each epoch.
        """
        places = np.flatnonzero(self.has_next)
        lots = random.random(int(self.users.max(initial=0)) + 1)
        places = places[np.argsort(lots[self.users[places]], kind="stable")]
        places = np.append(places, np.full(-len(places) % window, -1))
        table = random.permutation(places.reshape(-1, window))
        for start in range(0, len(table), rows):
            yield table[start : start + rows]

    def windows(self, ends: np.ndarray, window: int) -> np.ndarray:
        """Return a row for each end: the positions of its user up to it, after padding of -1."""
        places = ends[:, None] + np.arange(1 - window, 1)
        own = (places >= 0) & (self.users[np.maximum(places, 0)] == self.users[ends, None])
        return np.where(own, places, -1)[:, own.any(axis=0)]
