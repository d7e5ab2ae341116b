"""A top-N contest as the blend sees it: its folds, its settings, and whoever runs the work."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Protocol

import numpy as np
from scipy.sparse import csr_array, vstack

from algos.data.histories import Histories
from algos.sources import Sources
from algos.splits.folds import Fold, Holdout
from algos.splits.holdouts import draw_holdouts
from algos.splits.matching import answer_chances, length_buckets
from algos.splits.splitters import HoldoutDesign
from blending.groups import GROUPS, Groups
from blending.rankers.settings import RankerSettings
from blending.retrieval.block import Block, Retrieval
from blending.validation.estimate import Estimator
from blending.validation.result import ValidationQueries
from blending.validation.unobserved_positives import UnobservedPositives
from submissions.evaluation.metrics import Metric


class Executor(Protocol):
    """Fits sources and runs work over blocks. The caches, threads and clusters are its own."""

    @property
    def threads(self) -> int: ...

    def track[Step](self, steps: Iterable[Step], label: str, total: int) -> Iterator[Step]:
        """Yield the steps, showing how many are done."""

    def map[Result](
        self,
        work: Callable[[Block], Result],
        fold: Fold,
        retrieval: Retrieval,
        batches: Iterable[np.ndarray],
        label: str,
        *,
        portable: bool = False,
    ) -> Iterator[Result]:
        """Fit the sources on a fold, then yield work(block) for blocks of its queries, in order.

        A batch holds positions among the queries, and no block spans two batches.
        `portable` work refers to nothing large and changes nothing, so a cluster can do it.
        """

    def fitting_ahead(self, folds: Sequence[Fold], sources: Sources) -> AbstractContextManager:
        """Fit on the first of the folds, if there is one, while the caller does other work."""

    def remembered(self, slot: str, inputs: object, build: Callable[[], Any]) -> Any:
        """Return what `build` gives as JSON, and keep it for this contest and these inputs."""


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """`sources` holds the ones that can run, and `skipped` why the others cannot."""

    targets: Fold  # asks about each target user once
    query_of_row: np.ndarray  # for each row of the submission, its position among those queries
    design: HoldoutDesign
    metric: Metric
    groups: Groups
    settings: RankerSettings
    sources: Sources
    skipped: dict[str, str]
    executor: Executor
    # For one of several objectives: the experiment about them all, and its number there.
    part_of: tuple[Experiment, int] | None = None

    @property
    def whole(self) -> Experiment:
        """What all objectives share: the hold-outs' fits, the candidates and the bias."""
        return self.part_of[0] if self.part_of else self

    @cached_property
    def holdouts(self) -> list[Holdout]:
        """The folds that imitate the test, newest first."""
        if self.part_of is None:
            return draw_holdouts(self.targets, self.design)
        own = (each.for_objective(self.part_of[1]) for each in self.whole.holdouts)
        return [each for each in own if len(each.queries)]

    def retrieval(
        self, sources: Iterable[str], retrievers: Mapping[str, float] | None = None
    ) -> Retrieval:
        """Return how to make candidates from some of the sources."""
        k = self.metric.k
        depth = max(self.settings.candidates or max(150, min(12 * k, 240), 3 * k), k)
        return Retrieval(
            sources={name: self.sources[name] for name in sources},
            repeats=self.design.repeats,
            k=k,
            proposals=max(self.settings.proposals or max(depth // 2, 2 * k), k),
            depth=depth,
            retrievers=retrievers,
        )

    def by_group(self, fold: Fold, among: np.ndarray | bool = True) -> dict[str, np.ndarray]:
        """Return the positions of each group's queries, of those that a mask selects."""
        membership = self.groups.of(fold.queries.lengths)
        return {name: np.flatnonzero(among & (membership == at)) for at, name in enumerate(GROUPS)}

    def unobserved(self, queries: ValidationQueries) -> UnobservedPositives | None:
        """Describe the organiser's hidden share, if its items can be among these queries' lists."""
        dataset = self.targets.dataset
        if not self.design.share or dataset.rules.only is not None:
            return None
        return UnobservedPositives(self.design.share, self.of_queries(queries, "drawn"))

    def of_queries(
        self, queries: ValidationQueries, matrix: Literal["answers", "drawn"]
    ) -> csr_array:
        """Return these queries' rows of one of the hold-outs' matrices."""
        n_users = self.targets.dataset.n_users
        codes = [h.number * n_users + h.queries.users.astype(int) for h in self.holdouts]
        rows = np.searchsorted(np.concatenate(codes), queries.holdouts * n_users + queries.users)
        return vstack([getattr(each, matrix) for each in self.holdouts], "csr")[rows]

    @cached_property
    def _answer_chances(self) -> np.ndarray | None:
        if rates := [each.answer_rates for each in self.holdouts if each.answer_rates is not None]:
            return np.mean(rates, axis=0)[length_buckets(self.target_lengths)]
        if not self.design.share or self.design.others or self.metric.is_count:
            return None
        everyone = Histories.of_everyone(self.targets.dataset)
        users = self.targets.queries.users[self.query_of_row]
        return answer_chances(everyone.lengths, users, self.design.share)

    @property
    def target_lengths(self) -> np.ndarray:
        """The length of the history behind each row of the submission."""
        return self.targets.queries.lengths[self.query_of_row]

    def estimator(self, queries: ValidationQueries, **known: Any) -> Estimator:
        """Return the estimator that lets these queries stand for the targets."""
        traits = (not self.design.traits.is_window, self.design.steps_back, self._answer_chances)
        return Estimator(self.metric, queries, self.target_lengths, *traits, **known)
