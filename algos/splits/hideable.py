"""Which rows of a dataset a hold-out may hide, and which others must go with them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from algos.data.dataset import Dataset
from algos.data.histories import Histories
from algos.data.repeats import Repeats, blocking_events

# Tables that were gathered apart from the interactions name a few stray items by accident.
_STRAY_SHARE = 0.01


class Hidden(NamedTuple):
    """Masks over the dataset's events."""

    rows: np.ndarray
    answers: np.ndarray


@dataclass(frozen=True)
class Hideable:
    """Masks over the events. Only rows that may be learned from and have a user are hidden."""

    dataset: Dataset
    repeats: Repeats
    answer_kinds: tuple[int, ...] | None  # None: every type

    @cached_property
    def everyone(self) -> Histories:
        """One history for each user of the dataset."""
        return Histories.of_everyone(self.dataset)

    @cached_property
    def learnable(self) -> np.ndarray:
        """The rows that sources may learn from."""
        return self.dataset.events.learnable

    @cached_property
    def usable(self) -> np.ndarray:
        """The rows that may be hidden or asked about."""
        user, anonymous = self.dataset.events.user, self.dataset.anonymous
        return self.learnable & ((user < anonymous.start) | (user >= anonymous.stop))

    @cached_property
    def pairs(self) -> np.ndarray:
        """A number for each row's (user, item)."""
        codes = self.dataset.events.pair_codes(self.dataset.n_items)
        return np.unique(codes, return_inverse=True)[1]

    @cached_property
    def blocking(self) -> np.ndarray:
        """The rows after which their item cannot be their user's answer."""
        return blocking_events(self.dataset, self.dataset.events, self.repeats) & self.usable

    @cached_property
    def counted(self) -> np.ndarray:
        """The usable rows that are not auxiliary, of a type that counts as an answer."""
        events = self.dataset.events
        counted = self.usable if events.auxiliary is None else self.usable & ~events.auxiliary
        if self.answer_kinds is None:
            return counted
        assert events.kind is not None
        return counted & np.isin(events.kind, self.answer_kinds)

    def not_after(self, blockers: np.ndarray) -> np.ndarray:
        """The counted rows that no blocker of the same user and item comes before."""
        first = np.full(len(blockers), len(blockers))
        np.minimum.at(first, self.pairs[blockers], np.flatnonzero(blockers))
        return self.counted & (np.arange(len(blockers)) <= first[self.pairs])

    @cached_property
    def answerable(self) -> np.ndarray:
        """The rows that could have been an answer when they happened."""
        return self.not_after(self.blocking) if self.blocking.any() else self.counted

    @cached_property
    def originals(self) -> np.ndarray:
        """For each row, the first with its user, item, type, time and basket.

        Without a time or a basket, a copy cannot be told from a repeat, so each row is its own.
        """
        events, first = self.dataset.events, np.arange(len(self.dataset.events))
        if events.time is None and events.basket is None:
            return first
        again = np.flatnonzero(np.bincount(self.pairs)[self.pairs] > 1)
        columns = (self.pairs, events.time, events.basket, events.kind, self.usable)
        keys = np.stack([column[again] for column in columns if column is not None])
        order = np.lexsort(keys)
        starts = np.diff(keys[:, order], prepend=-np.inf).any(axis=0)
        first[again[order]] = again[order][starts][np.cumsum(starts) - 1]
        return first

    @cached_property
    def is_original(self) -> np.ndarray:
        """The rows that are no copy of an earlier one."""
        return self.originals == np.arange(len(self.originals))

    def per_user(self, rows: np.ndarray) -> np.ndarray:
        """Count the marked rows of each user."""
        return np.bincount(self.dataset.events.user[rows], minlength=self.dataset.n_users)

    def items_of(self, rows: np.ndarray) -> np.ndarray:
        """Mark the items that have a marked row."""
        return np.bincount(self.dataset.events.item[rows], minlength=self.dataset.n_items) > 0

    def marked_before(self, rows: np.ndarray) -> np.ndarray:
        """For each row, count the marked rows before it in its user's history."""
        running = np.concatenate(([0], np.cumsum(rows)))
        return running[:-1] - running[self.everyone.starts[self.dataset.events.user]]

    def marked_after(self, rows: np.ndarray) -> np.ndarray:
        """Likewise, the marked rows after it."""
        return self.per_user(rows)[self.dataset.events.user] - self.marked_before(rows) - rows

    def from_first(self, rows: np.ndarray) -> np.ndarray:
        """Each user's first marked row, and all that follows it."""
        return self.usable & (rows | (self.marked_before(rows) > 0))

    @cached_property
    def step_starts(self) -> np.ndarray:
        """The first row of each basket or instant."""
        return np.diff(self.everyone.steps, prepend=0) != 0

    def with_pairs(self, chosen: np.ndarray) -> Hidden:
        """Hide the chosen rows, their copies, and any other that would rule their item out."""
        chosen_pairs = np.zeros(len(chosen), bool)
        chosen_pairs[self.pairs[chosen]] = True
        return Hidden(chosen[self.originals] | (self.blocking & chosen_pairs[self.pairs]), chosen)

    @cached_property
    def every_item_is_seen(self) -> bool:
        """Whether the catalogue has no item without interactions, so that having none is a leak."""
        counts = np.bincount(self.dataset.events.item[self.learnable], minlength=1)
        return bool(np.count_nonzero(counts) >= (1 - _STRAY_SHARE) * self.dataset.n_catalogue)

    def existing(self, visible: np.ndarray) -> np.ndarray | None:
        """Where tables list only items that were seen, listing one earlier would foretell it."""
        return self.items_of(visible) if self.every_item_is_seen else None

    def whole_steps(self, hidden: Hidden) -> Hidden:
        """Also hide the rest of each basket or instant that has a hidden row."""
        steps = self.everyone.steps
        touched = np.bincount(steps[hidden.rows], minlength=len(steps) + 1) > 0
        return Hidden(self.usable & touched[steps], hidden.answers)
