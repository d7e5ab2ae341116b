"""One splitter for each way in which organisers hide rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.sparse import csr_array

from algos.data.candidates import Candidates
from algos.data.dataset import SECONDS_PER_DAY, Dataset
from algos.data.matrices import binary
from algos.data.repeats import Repeats
from algos.splits.hideable import Hidden, Hideable


class Objective(NamedTuple):
    """Which of the hidden answers count for one of a contest's several objectives."""

    kinds: tuple[int, ...]
    items: int | None  # only the first so many


@dataclass(frozen=True, kw_only=True)
class HoldoutDesign:
    """How the organiser made the test, and how much to draw."""

    kind: str
    items: int | None = None
    baskets: int | None = None
    whole_steps: bool = False  # whether `last` and `cut` leave no part of a basket or an instant
    share: float | None = None
    days: float | None = None
    shown: tuple[int, ...] = ()  # the lengths that `cut` leaves; empty for any
    new_share: float | None = None  # of the items, for `new_items`
    given: csr_array | None = None
    others: bool = False  # whether the targets are other users than those to learn from
    repeats: Repeats = False
    answer_kinds: tuple[int, ...] | None = None
    objectives: tuple[Objective, ...] = ()
    liked: float | None = None
    queries: int = 60_000  # over all hold-outs, for one answer each; fewer where there are more
    rounds: int = 1  # where users are drawn, this many times as many hold-outs
    quick: bool = False  # as few hold-outs as can be trained and validated on
    seed: int = 0

    @property
    def traits(self) -> type[Splitter]:
        """The class of its splitter."""
        return SPLITTERS[self.kind]

    @property
    def steps_back(self) -> bool:
        """Whether hold-outs are successive steps into the past, and the test one step ahead."""
        return self.traits.is_window or (self.traits.takes_the_newest and not self.others)

    def splitter(self, dataset: Dataset) -> Splitter:
        """Return the splitter for a dataset."""
        return self.traits(Hideable(dataset, self.repeats, self.answer_kinds), self)


@dataclass(frozen=True)
class Splitter(ABC):
    """Says, for every user, what would be hidden."""

    rows: Hideable
    design: HoldoutDesign

    is_random: ClassVar = False  # answers come from anywhere in a history, not from after it
    is_fixed: ClassVar = False  # the same rows are hidden whoever is asked about
    is_window: ClassVar = False  # answers come after all that is visible
    takes_the_newest: ClassVar = False
    most_holdouts: ClassVar = 6  # where each hides rows from all users

    @abstractmethod
    def hide(self, steps_back: int, random: Generator) -> Hidden:
        """Return the test's kind of rows, or those that many steps earlier and all that follow."""

    def answers(self, hidden: Hidden) -> csr_array:
        """Return users x items: what is an answer, for any objective."""
        if not self.design.objectives:
            return self._matrix(hidden.answers)
        return self._matrix(np.logical_or.reduce(self._by_objective(hidden)))

    def objectives(self, hidden: Hidden) -> list[csr_array]:
        """Return users x items for each objective."""
        return list(map(self._matrix, self._by_objective(hidden)))

    def _by_objective(self, hidden: Hidden) -> list[np.ndarray]:
        masks, events = [], self.rows.dataset.events
        for kinds, items in self.design.objectives:
            assert events.kind is not None
            own = hidden.answers & np.isin(events.kind, kinds)
            masks.append(own if items is None else own & (self.rows.marked_before(own) < items))
        return masks

    def _matrix(self, rows: np.ndarray) -> csr_array:
        rating = self.rows.dataset.events.rating
        if self.design.liked is not None and rating is not None:
            rows = rows & (rating >= self.design.liked)
        return binary(self.rows.everyone.matrix(1, rows))

    def thinned(self, targets: np.ndarray) -> np.ndarray:
        """Mark the users from inside whose histories the organiser has taken rows."""
        return np.zeros(self.rows.dataset.n_users, bool)

    def adjusted(self, hidden: Hidden, random: Generator) -> Hidden:
        """Return what is hidden from the drawn users, after any last correction."""
        return hidden

    def now(self, visible: np.ndarray, steps_back: int) -> float | None:
        """Return when the visible rows end."""
        return self.rows.dataset.events.end(visible)

    def possible(self, visible: np.ndarray) -> np.ndarray | None:
        """Mark the items that can be answers; None for all."""
        return None


class RandomSplitter(Splitter):
    """Hides a number of each user's items, or a share of them."""

    is_random = True

    @cached_property
    def _splittable(self) -> np.ndarray:
        rows = self.rows
        return rows.not_after(rows.blocking & rows.counted) & rows.is_original

    @cached_property
    def _drawable(self) -> np.ndarray:
        rows, item = self.rows, self.rows.dataset.events.item
        if not rows.every_item_is_seen:
            return self._splittable
        counted = self._splittable | (rows.learnable & ~rows.blocking & rows.is_original)
        return self._splittable & (np.bincount(item, counted)[item] > 1)

    def hide(self, steps_back: int, random: Generator) -> Hidden:
        dataset, drawable = self.rows.dataset, np.flatnonzero(self._drawable)
        user = dataset.events.user[drawable]
        shuffled = drawable[np.argsort(user + random.random(len(user)))]
        wanted = np.full(dataset.n_users, self.design.items or 0)
        if self.design.share is not None:
            sizes = self.rows.per_user(self._splittable)
            wanted = np.floor(self.design.share * sizes + random.random(len(sizes)))
        chosen = np.zeros(len(dataset.events), bool)
        chosen[shuffled] = self.rows.marked_before(self._drawable)[drawable] < wanted[user]
        return self.rows.with_pairs(chosen)

    def thinned(self, targets: np.ndarray) -> np.ndarray:
        return np.isin(np.arange(self.rows.dataset.n_users), targets) | bool(self.design.share)

    def adjusted(self, hidden: Hidden, random: Generator) -> Hidden:
        """Show one hidden pair again for each item that would give itself away by having none."""
        rows, item = self.rows, self.rows.dataset.events.item
        if not rows.every_item_is_seen:
            return hidden
        left = np.bincount(item[rows.learnable & ~hidden.rows], minlength=rows.dataset.n_items)
        orphans = random.permutation(np.flatnonzero(hidden.answers & (left[item] == 0)))
        chosen = hidden.answers.copy()
        chosen[orphans[np.unique(item[orphans], return_index=True)[1]]] = False
        return rows.with_pairs(chosen)


class LastSplitter(Splitter):
    """Hides each user's last items, or last baskets."""

    takes_the_newest = True
    most_holdouts = 3

    def hide(self, steps_back: int, random: Generator) -> Hidden:
        rows, design = self.rows, self.design
        if design.baskets:
            rounds = rows.marked_after(rows.step_starts & rows.usable) // design.baskets
            answers = rows.answerable & (rounds == steps_back)
            return Hidden(rows.usable & (rounds <= steps_back), answers)
        answers = rows.answerable & rows.is_original
        answers &= rows.marked_after(answers) // (design.items or 1) == steps_back
        hidden = Hidden(rows.from_first(answers), answers)
        return rows.whole_steps(hidden) if design.whole_steps else hidden


class CutSplitter(Splitter):
    """Cuts each history at a random place. The next `items` answers count, or all of them."""

    def hide(self, steps_back: int, random: Generator) -> Hidden:
        rows, design = self.rows, self.design
        places = rows.usable & (rows.step_starts if design.whole_steps else rows.is_original)
        sizes = rows.per_user(places)
        shown = 1 + np.floor(random.random(len(sizes)) * np.maximum(sizes - 1, 0))
        if design.shown:
            shown = random.choice(design.shown, len(sizes))
        later = rows.marked_before(places) >= shown[rows.dataset.events.user]
        hidden = rows.from_first(places & later)
        answers = hidden & rows.answerable & rows.is_original
        if design.items is not None:
            answers &= rows.marked_before(answers) < design.items
        return Hidden(hidden, answers)


class WindowSplitter(Splitter):
    """Hides the last days."""

    is_fixed = is_window = True

    def _span(self, steps_back: int) -> tuple[float, float]:
        end = self.rows.dataset.events.end(self.rows.learnable)
        assert end is not None and self.design.days is not None
        start = end - (steps_back + 1) * self.design.days * SECONDS_PER_DAY
        return start, start + self.design.days * SECONDS_PER_DAY

    def hide(self, steps_back: int, random: Generator) -> Hidden:
        time, (start, end) = self.rows.dataset.events.time, self._span(steps_back)
        assert time is not None
        return Hidden(time > start, (time > start) & (time <= end) & self.rows.answerable)

    def now(self, visible: np.ndarray, steps_back: int) -> float:
        return self._span(steps_back)[0]

    def possible(self, visible: np.ndarray) -> np.ndarray | None:
        return self.rows.existing(visible)


class NewItemsSplitter(Splitter):
    """Hides every row of a share of the items. Hold-outs take turns, as folds do."""

    is_fixed = True

    def hide(self, steps_back: int, random: Generator) -> Hidden:
        rows, share = self.rows, self.design.new_share
        assert share is not None
        seen = np.flatnonzero(rows.items_of(rows.counted))
        order, size = (
            np.random.default_rng(self.design.seed).permutation(seen),
            ceil(share * len(seen)),
        )
        own = np.isin(rows.dataset.events.item, np.roll(order, -steps_back * size)[:size])
        return Hidden(own, own & rows.counted)


class GivenSplitter(Splitter):
    """Hides the given answers, where the interactions hold them too."""

    is_fixed = True
    most_holdouts = 1

    @cached_property
    def _hidden(self) -> Hidden:
        rows, events = self.rows, self.rows.dataset.events
        pairs = Candidates(rows.everyone.starts, events.item, rows.everyone.strengths)
        listed = pairs.among(self.design.given) & rows.usable
        # Where items recur, only the newest row can be the answer itself.
        newest, counted = np.zeros(len(events), np.int64), listed & rows.counted
        np.maximum.at(newest, rows.pairs[counted], np.flatnonzero(counted))
        chosen = counted & (newest[rows.pairs] == np.arange(len(events)))
        copies = np.isin(rows.originals, rows.originals[chosen])
        return Hidden(copies | (listed & rows.blocking), chosen)

    def hide(self, steps_back: int, random: Generator) -> Hidden:
        return self._hidden

    def answers(self, hidden: Hidden) -> csr_array:
        return self.design.given

    def thinned(self, targets: np.ndarray) -> np.ndarray:
        return self.rows.per_user(self._hidden.rows) > 0


SPLITTERS: dict[str, type[Splitter]] = {
    "random": RandomSplitter,
    "last": LastSplitter,
    "cut": CutSplitter,
    "window": WindowSplitter,
    "given": GivenSplitter,
    "new_items": NewItemsSplitter,
}
