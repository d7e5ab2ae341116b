"""A fold: the rows that sources may learn from, and the queries that they are then asked."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from algos.data.arrays import taken
from algos.data.dataset import SECONDS_PER_DAY, Dataset
from algos.data.matrices import row_lengths
from algos.data.queries import Queries
from algos.data.training_set import TrainingSet
from algos.splits.matching import rates_by_length


@dataclass(frozen=True, kw_only=True)
class Fold:
    """The real contest, or one of its hold-outs."""

    queries: Queries
    name: str = "targets"
    visible: np.ndarray | None = None  # a mask over the events; None: all that may be learned from
    most_rows: int | None = None  # of those, sources learn from about this many of the newest
    now: float | None = None  # when the visible rows end
    possible: np.ndarray | None = None  # the items that can be answers; None: all
    listed: np.ndarray | None = None  # stands in for the items that the rules allow
    active_days: float | None = None  # only items with a row this recent may be listed
    drifts: bool = False  # whether the answers come after everything that is visible
    incomplete: np.ndarray | None = None  # marks the users who lost rows to a random split
    seed: int = 0

    @property
    def dataset(self) -> Dataset:
        """The whole contest, hidden rows included."""
        return self.queries.histories.dataset

    def training_set(self, threads: int = 1) -> TrainingSet:
        """Gather the visible rows. It is large, so it is not kept."""
        visible, events = self.visible, self.dataset.events
        if self.most_rows is not None:
            visible = events.learnable if visible is None else visible
            visible = events.newest(visible, self.most_rows)
        train = TrainingSet.of(self.dataset, visible, self.now, seed=self.seed, threads=threads)
        return replace(train, fold=self.name, incomplete=self.incomplete)

    def allowed(self) -> np.ndarray:
        """Mark the items that a list may hold."""
        dataset, events = self.dataset, self.dataset.events
        allowed = np.ones(dataset.n_items, bool)
        for limit in (dataset.rules.allowed if self.listed is None else self.listed, self.possible):
            if limit is not None:
                allowed &= limit
        if self.active_days is not None:
            assert events.time is not None and self.now is not None
            active = events.learnable if self.visible is None else self.visible
            active = active & (events.time >= self.now - self.active_days * SECONDS_PER_DAY)
            allowed &= np.bincount(events.item[active], minlength=dataset.n_items) > 0
        return allowed

    def sample(self, size: int, among: np.ndarray | None = None) -> np.ndarray:
        """Return at most `size` of the queries that a mask selects, ascending; always the same."""
        pool = self.queries.ids if among is None else np.flatnonzero(among)
        return np.sort(np.random.default_rng(self.seed).permutation(pool)[:size])


@dataclass(frozen=True, kw_only=True)
class Holdout(Fold):
    """A fold whose queries each have at least one answer. Arrays have a row for each query."""

    number: int  # from 0, the newest
    drawn: csr_array  # the answers, and the items that are none only for want of being liked
    is_validation: np.ndarray  # nothing is trained on these until the estimate is made
    active_share: float  # of the users who could have had an answer, the share who do
    as_targets: np.ndarray  # the history length of the targets whom it stands for
    thinned: np.ndarray  # whether the organiser has hidden some of that user's rows at random too
    fitness: np.ndarray  # how well it stands for the targets, beside others of that length
    unreachable: np.ndarray  # the chance that its real answer is an item with no row left
    # By length of history, the chance of any answer, where only some event types are answers.
    answer_rates: np.ndarray | None = None
    objectives: tuple[csr_array, ...] = ()  # each one's answers, where the contest has several

    @property
    def answers(self) -> csr_array:
        """Queries x items."""
        return self.queries.answers

    def for_objective(self, number: int) -> Holdout:
        """Keep the queries that have an answer for one objective. The sources see the same rows."""
        answers = self.objectives[number]
        rows = np.flatnonzero(row_lengths(answers))
        own = self.queries.take(rows)
        rates = rates_by_length(self.queries.lengths, row_lengths(answers) > 0)
        by_query = ("is_validation", "as_targets", "thinned", "fitness", "unreachable")
        return replace(
            self,
            **taken({name: getattr(self, name) for name in by_query}, rows),
            queries=Queries.of(own.histories, own.given, answers[rows]),
            drawn=answers[rows],
            active_share=self.active_share * len(rows) / len(self.queries),
            answer_rates=rates if self.answer_rates is None else rates * self.answer_rates,
            objectives=(),
        )


def common_fold(folds: Sequence[Fold]) -> Fold:
    """Return a fold of the rows that all of these see, so that a model of it suits each."""
    masks = [each.visible for each in folds if each.visible is not None]
    return replace(
        folds[-1],
        name="common",
        visible=np.logical_and.reduce(masks) if masks else None,
        incomplete=None,
    )
