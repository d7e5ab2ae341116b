"""The ways in which organisers hide rows. Each gives, for every user, what would be hidden."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from algos.data.candidates import Candidates
from algos.data.dataset import SECONDS_PER_DAY, Dataset
from algos.data.histories import Histories
from algos.eligibility import Repeats, blocking_events

# Tables that were gathered apart from the interactions name a few stray items by accident.
_STRAY_SHARE = 0.01


class Hidden(NamedTuple):
    """Masks over the dataset's events."""

    rows: np.ndarray
    answers: np.ndarray


@dataclass(frozen=True)
class Splitter:
    """Hides rows that may be learned from and that have a user."""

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
        return blocking_events(self.everyone, self.repeats) & self.usable

    @cached_property
    def counted(self) -> np.ndarray:
        """The usable rows of a type that counts as an answer."""
        if self.answer_kinds is None:
            return self.usable
        assert self.dataset.events.kind is not None
        return self.usable & np.isin(self.dataset.events.kind, self.answer_kinds)

    def _not_after(self, blockers: np.ndarray) -> np.ndarray:
        """The counted rows that no blocker of the same user and item comes before."""
        first = np.full(len(blockers), len(blockers))
        np.minimum.at(first, self.pairs[blockers], np.flatnonzero(blockers))
        return self.counted & (np.arange(len(blockers)) <= first[self.pairs])

    @cached_property
    def answerable(self) -> np.ndarray:
        """The rows that could have been an answer when they happened."""
        return self._not_after(self.blocking) if self.blocking.any() else self.counted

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
    def _is_original(self) -> np.ndarray:
        return self.originals == np.arange(len(self.originals))

    def per_user(self, rows: np.ndarray) -> np.ndarray:
        """Count the marked rows of each user."""
        return np.bincount(self.dataset.events.user[rows], minlength=self.dataset.n_users)

    def _marked_before(self, rows: np.ndarray) -> np.ndarray:
        """For each row, count the marked rows before it in its user's history."""
        running = np.concatenate(([0], np.cumsum(rows)))
        return running[:-1] - running[self.everyone.starts[self.dataset.events.user]]

    def _marked_after(self, rows: np.ndarray) -> np.ndarray:
        return self.per_user(rows)[self.dataset.events.user] - self._marked_before(rows) - rows

    def _from_first(self, rows: np.ndarray) -> np.ndarray:
        """Each user's first marked row, and all that follows it."""
        return self.usable & (rows | (self._marked_before(rows) > 0))

    @cached_property
    def _step_starts(self) -> np.ndarray:
        return np.diff(self.everyone.steps, prepend=0) != 0

    def _with_pairs(self, chosen: np.ndarray) -> Hidden:
        """Hide the chosen rows, their copies, and any other that would rule their item out."""
        chosen_pairs = np.zeros(len(chosen), bool)
        chosen_pairs[self.pairs[chosen]] = True
        return Hidden(chosen[self.originals] | (self.blocking & chosen_pairs[self.pairs]), chosen)

    @cached_property
    def every_item_is_seen(self) -> bool:
        """Whether the catalogue has no item without interactions, which is itself a tell."""
        counts = np.bincount(self.dataset.events.item[self.learnable], minlength=1)
        return bool(np.count_nonzero(counts) >= (1 - _STRAY_SHARE) * self.dataset.n_catalogue)

    def existing(self, visible: np.ndarray) -> np.ndarray | None:
        """Where tables list only items that were seen, listing one earlier would foretell it."""
        if not self.every_item_is_seen:
            return None
        return np.bincount(self.dataset.events.item[visible], minlength=self.dataset.n_items) > 0

    @cached_property
    def _splittable(self) -> np.ndarray:
        """The rows that a random split chooses among."""
        return self._not_after(self.blocking & self.counted) & self._is_original

    @cached_property
    def _drawable(self) -> np.ndarray:
        rows = self._splittable
        if not self.every_item_is_seen:
            return rows
        item = self.dataset.events.item
        return rows & (
            np.bincount(item[rows | (self.learnable & ~self.blocking & self._is_original)])[item]
            > 1
        )

    def at_random(
        self, items: int | None, share: float | None, random: np.random.Generator
    ) -> Hidden:
        """Hide a number of each user's items, or a share of them."""
        user, rows = self.dataset.events.user, np.flatnonzero(self._drawable)
        shuffled = rows[np.argsort(user[rows] + random.random(len(rows)))]
        wanted = np.full(self.dataset.n_users, items or 0)
        if share is not None:
            sizes = self.per_user(self._splittable)
            wanted = np.floor(share * sizes + random.random(len(sizes)))
        chosen = np.zeros(len(user), bool)
        chosen[shuffled] = self._marked_before(self._drawable)[rows] < wanted[user[rows]]
        return self._with_pairs(chosen)

    def leaving_each_item_a_row(self, hidden: Hidden, random: np.random.Generator) -> Hidden:
        """Show one hidden pair again for each item that would give itself away by having none."""
        if not self.every_item_is_seen:
            return hidden
        item = self.dataset.events.item
        left = np.bincount(item[self.learnable & ~hidden.rows], minlength=self.dataset.n_items)
        orphans = random.permutation(np.flatnonzero(hidden.answers & (left[item] == 0)))
        chosen = hidden.answers.copy()
        chosen[orphans[np.unique(item[orphans], return_index=True)[1]]] = False
        return self._with_pairs(chosen)

    def last(self, items: int, steps_back: int) -> Hidden:
        """Hide each user's last items, or those that many rounds earlier, and all that follows."""
        rows = self.answerable & self._is_original
        answers = rows & (self._marked_after(rows) // items == steps_back)
        return Hidden(self._from_first(answers), answers)

    def last_baskets(self, baskets: int, steps_back: int) -> Hidden:
        """Like `last`, for whole baskets or instants."""
        rounds = self._marked_after(self._step_starts & self.usable) // baskets
        rows = self.usable & (rounds <= steps_back)
        return Hidden(rows, self.answerable & (rounds == steps_back))

    def whole_steps(self, hidden: Hidden) -> Hidden:
        """Also hide the rest of each basket or instant that has a hidden row."""
        steps = self.everyone.steps
        touched = np.bincount(steps[hidden.rows], minlength=len(steps) + 1) > 0
        return Hidden(self.usable & touched[steps], hidden.answers)

    def cut(self, items: int | None, random: np.random.Generator, whole: bool = False) -> Hidden:
        """Cut each history after a random row, or after a `whole` basket or instant.

        The next `items` answers count, or all of them.
        """
        places = self.usable & (self._step_starts if whole else self._is_original)
        sizes = self.per_user(places)
        shown = 1 + np.floor(random.random(len(sizes)) * np.maximum(sizes - 1, 0))
        later = self._marked_before(places) >= shown[self.dataset.events.user]
        rows = self._from_first(places & later)
        answers = rows & self.answerable & self._is_original
        if items is not None:
            answers &= self._marked_before(answers) < items
        return Hidden(rows, answers)

    def window_start(self, days: float, steps_back: int) -> float:
        """Return the time after which a window's rows lie."""
        assert self.dataset.events.time is not None
        end = float(self.dataset.events.time[self.learnable].max())
        return end - (steps_back + 1) * days * SECONDS_PER_DAY

    def window(self, days: float, steps_back: int) -> Hidden:
        """Hide the last days, or a window that many earlier, and all that follows."""
        time, start = self.dataset.events.time, self.window_start(days, steps_back)
        assert time is not None
        rows = time > start
        return Hidden(rows, rows & self.answerable & (time <= start + days * SECONDS_PER_DAY))

    def given(self, answers: csr_array) -> Hidden:
        """Hide the given answers where the interactions hold them too."""
        events = self.dataset.events
        rows = Candidates(self.everyone.starts, events.item, self.everyone.strengths)
        listed = rows.among(answers) & self.usable
        # Where items recur, only the newest row can be the answer itself.
        newest = np.zeros(len(events), np.int64)
        np.maximum.at(
            newest, self.pairs[listed & self.counted], np.flatnonzero(listed & self.counted)
        )
        chosen = listed & self.counted & (newest[self.pairs] == np.arange(len(events)))
        copies = np.isin(self.originals, self.originals[chosen])
        return Hidden(copies | (listed & self.blocking), chosen)
