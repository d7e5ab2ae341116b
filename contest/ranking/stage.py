"""A stage is one body of visible rows with its queries: a hold-out, or the real contest."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from time import perf_counter
from typing import TypeVar

import numpy as np
from scipy.sparse import csr_array

from algos.arrays import Arrays
from algos.corpus import Corpus
from algos.dataset import SECONDS_PER_DAY, Dataset
from algos.histories import Histories
from algos.matrices import row_lengths
from algos.parallel import blocks, ordered_map
from algos.sources import Plan, with_foundations
from blending.catalogue import CATALOGUE, describe
from blending.table import Block, Recipe
from contest.cache import Cache, array_digest, digest
from contest.progress import Progress

Result = TypeVar("Result")

_ENTRIES_PER_BLOCK = 80_000


@dataclass(frozen=True, kw_only=True)
class Stage:
    """Fits sources through the cache, and runs work over fixed blocks of its queries."""

    name: str
    dataset: Dataset
    data_key: str
    queries: Histories
    only: csr_array | None
    visible: np.ndarray | None = None  # None: every row that may be learned from
    now: float | None = None  # when the visible rows end
    possible: np.ndarray | None = None  # the items that exist yet; None: all
    active_days: float | None = None
    drifts: bool = False  # whether the answers come after everything that is visible
    cache: Cache
    progress: Progress
    seed: int
    threads: int

    @cached_property
    def key(self) -> str:
        """A hash of all that a fit reads, but for its own settings."""
        rows = None if self.visible is None else array_digest({"": np.packbits(self.visible)})
        return digest(self.data_key, rows, self.now, self.seed)

    def corpus(self) -> Corpus:
        """Gather the visible rows. It is large, so it is not kept."""
        return Corpus.of(self.dataset, self.visible, self.now, seed=self.seed, threads=self.threads)

    def _allowed(self, corpus: Corpus) -> np.ndarray:
        dataset, events = self.dataset, corpus.events
        allowed = np.ones(dataset.n_items, bool)
        for limit in (dataset.rules.allowed, self.possible):
            if limit is not None:
                allowed &= limit
        if self.active_days is not None:
            assert events.time is not None and corpus.now is not None
            active = events.item[events.time >= corpus.now - self.active_days * SECONDS_PER_DAY]
            allowed &= np.bincount(active, minlength=dataset.n_items) > 0
        return allowed

    def fit_each(self, plan: Plan) -> Iterator[tuple[str, Arrays]]:
        """Yield the catalogue's arrays, then each planned source's."""
        made: list[Corpus] = []
        fitted: dict[str, Arrays] = {}

        def build(name: str) -> Arrays:
            if not made:
                made.append(replace(self.corpus(), fitted=fitted, stage=self.name))
            if name == CATALOGUE:
                return describe(made[0], self._allowed(made[0]), self.drifts)
            return plan[name].fit(made[0])

        for name in (CATALOGUE, *plan):
            reads = [each.reads for each in with_foundations(plan, [name]).values()]
            key = digest(self.key, reads or [self.active_days, self.drifts, self.possible is None])
            fitted[name] = self.cache.fetch(f"{self.name}/{name}", key, partial(build, name))
            yield name, fitted[name]

    def chunks(self, queries: np.ndarray, depth: int) -> Sequence[np.ndarray]:
        """Cut positions among the queries into blocks of a similar number of candidates."""
        if self.only is not None and len(queries):
            depth = max(int(row_lengths(self.only)[queries].mean()), 1)
        size = int(np.clip(_ENTRIES_PER_BLOCK // depth, 1, 1024))
        return [queries[block] for block in blocks(len(queries), size)] if len(queries) else []

    def block(self, recipe: Recipe, fitted: dict[str, Arrays], queries: np.ndarray) -> Block:
        """Put some of the queries before the fitted sources."""
        only = None if self.only is None else self.only[queries]
        return Block(recipe, fitted, self.queries.take(queries), only)

    def map(
        self,
        work: Callable[[Block, np.ndarray], Result],
        recipe: Recipe,
        batches: Iterable[np.ndarray],
        label: str,
        fit_seconds: dict[str, float] | None = None,
    ) -> Iterator[Result]:
        """Fit, then yield work(block, its queries' positions) for each block in order.

        A batch is an array of positions among the queries. No block spans two batches.
        Each source's time to fit, or to load, is put in `fit_seconds`.
        """
        chunks = [chunk for batch in batches for chunk in self.chunks(batch, recipe.depth)]
        if not chunks:
            return

        def steps() -> Iterator[tuple[Result] | None]:
            fitted, started = {}, perf_counter()
            for name, arrays in self.fit_each(recipe.plan):
                fitted[name] = arrays
                if fit_seconds is not None:
                    fit_seconds[name] = perf_counter() - started
                yield None
                started = perf_counter()
            yield from ordered_map(
                lambda chunk: (work(self.block(recipe, fitted, chunk), chunk),),
                chunks,
                self.threads,
            )

        total = 1 + len(recipe.plan) + len(chunks)
        yield from (step[0] for step in self.progress.track(steps(), label, total) if step)
