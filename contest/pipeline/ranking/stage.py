"""A stage is one body of visible rows with its queries: a hold-out, or the real contest."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from threading import Lock
from time import perf_counter
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from algos.data.arrays import Arrays, size_of
from algos.data.dataset import SECONDS_PER_DAY, Dataset
from algos.data.histories import Histories
from algos.data.matrices import row_lengths
from algos.data.training_set import TrainingSet
from algos.parallel import ordered_map
from algos.sources import Sources, with_dependencies
from blending.features.items import CATALOGUE, describe
from blending.retrieval.block import Block, Retrieval
from contest.pipeline.cluster import cluster_map
from contest.progress import Progress
from contest.run_options import RunOptions
from contest.storage.cache import Cache, array_digest, digest

_ENTRIES_PER_BLOCK = 140_000
_MOST_QUERIES_PER_BLOCK = 2000
_MOST_ROWS_AHEAD = 2_000_000
_MOST_FITS_AT_ONCE = 3  # each has threads of its own, so more would only take memory
_ROWS_PER_ENTRY = 8  # this many rows of history take a candidate's room in a block
# Bytes, roughly: the libraries, a row of the data, a row that a fit works on, and a candidate.
_BASE_BYTES, _ROW_BYTES, _FIT_BYTES, _ENTRY_BYTES = 5e8, 80, 150, 2000


class _Task(NamedTuple):
    """One block's queries, without the dataset that all blocks share."""

    positions: np.ndarray
    histories: Histories
    only: csr_array | None


@dataclass(frozen=True, kw_only=True)
class Stage:
    """Fits sources through the cache, and runs work over fixed blocks of its queries."""

    name: str
    dataset: Dataset
    data_key: str
    queries: Histories
    only: csr_array | None
    visible: np.ndarray | None = None  # None: every row that may be learned from
    most_rows: int | None = None  # of those, sources learn from about this many of the newest
    now: float | None = None  # when the visible rows end
    possible: np.ndarray | None = None  # the items that exist yet; None: all
    active_days: float | None = None
    drifts: bool = False  # whether the answers come after everything that is visible
    cache: Cache
    progress: Progress
    options: RunOptions
    # By key: what `fitting_ahead` has made, with its seconds, until it is asked for.
    _ahead: dict[str, tuple[Arrays, float]] = field(default_factory=dict, init=False, repr=False)

    @property
    def seed(self) -> int:
        """The seed of every draw."""
        return self.options.seed

    @property
    def threads(self) -> int:
        """How many threads a step may use."""
        return self.options.threads

    @cached_property
    def key(self) -> str:
        """A hash of all that a fit reads, but for its own settings."""
        rows = None if self.visible is None else array_digest({"": np.packbits(self.visible)})
        return digest(self.data_key, rows, self.most_rows, self.now, self.seed)

    def train(self) -> TrainingSet:
        """Gather the visible rows. It is large, so it is not kept."""
        visible, events = self.visible, self.dataset.events
        if self.most_rows is not None:
            visible = events.newest(
                events.learnable if visible is None else visible, self.most_rows
            )
        return TrainingSet.of(self.dataset, visible, self.now, seed=self.seed, threads=self.threads)

    def _allowed(self) -> np.ndarray:
        dataset, events = self.dataset, self.dataset.events
        allowed = np.ones(dataset.n_items, bool)
        for limit in (dataset.rules.allowed, self.possible):
            if limit is not None:
                allowed &= limit
        if self.active_days is not None:
            assert events.time is not None and self.now is not None
            active = events.learnable if self.visible is None else self.visible
            active = active & (events.time >= self.now - self.active_days * SECONDS_PER_DAY)
            allowed &= np.bincount(events.item[active], minlength=dataset.n_items) > 0
        return allowed

    def _at_once(self, held: float, each: float) -> int:
        held += _BASE_BYTES + _ROW_BYTES * len(self.dataset.events)
        if self.options.memory is not None and self.options.memory * 1e9 < held + each:
            self.progress.note("The job needs more than --memory, so one task runs at a time.")
        return self.options.at_once(held, each)

    def _fit_key(self, plan: Sources, name: str) -> str:
        reads = [each.reads for each in with_dependencies(plan, [name]).values()]
        return digest(
            self.key, name, reads or [self.active_days, self.drifts, self.possible is None]
        )

    @contextmanager
    def fitting_ahead(self, plan: Sources) -> Iterator[None]:
        """Fit while the caller works on another stage, if there is room for both."""
        small = len(self.dataset.events) <= _MOST_ROWS_AHEAD and self.options.memory is None
        if self.threads == 1 or not small:
            yield
            return
        seconds: dict[str, float] = {}
        with ThreadPoolExecutor(1) as pool:
            fitting = pool.submit(dict, self.fit_each(plan, seconds))
            yield
            for name, arrays in fitting.result().items():
                self._ahead[self._fit_key(plan, name)] = arrays, seconds[name]

    def fit_each(
        self, plan: Sources, seconds: dict[str, float] | None = None
    ) -> Iterator[tuple[str, Arrays]]:
        """Yield the catalogue's arrays, then each planned source's; several are fitted at once.

        Each one's time to fit, or to load, is put in `seconds`.
        """
        fitted: dict[str, Arrays] = {}
        fits: dict[str, Future[None]] = {}
        shared = cache(lambda: replace(self.train(), fitted=fitted, stage=self.name))
        gathering = Lock()

        def build(name: str) -> Arrays:
            with gathering:
                train = shared()
            if name == CATALOGUE:
                return describe(train, self._allowed(), self.drifts)
            return plan[name].fit(train)

        def fetch(name: str) -> None:
            for dependency in list(with_dependencies(plan, [name]))[:-1]:
                fits[dependency].result()
            key, started = self._fit_key(plan, name), perf_counter()
            if key in self._ahead:
                fitted[name], spent = self._ahead.pop(key)
            else:
                fitted[name] = self.cache.fetch(f"{self.name}/{name}", key, partial(build, name))
                spent = perf_counter() - started
            if seconds is not None:
                seconds[name] = spent

        size = _FIT_BYTES * (self.most_rows or len(self.dataset.events))
        pool = ThreadPoolExecutor(min(self._at_once(size, size), _MOST_FITS_AT_ONCE))
        try:
            for name in (CATALOGUE, *plan):
                fits[name] = pool.submit(fetch, name)
            for name, fit in fits.items():
                fit.result()
                yield name, fitted[name]
        finally:
            pool.shutdown(cancel_futures=True)

    def sample(self, size: int) -> np.ndarray:
        """Return the ascending positions of at most `size` queries, the same at every call."""
        return np.sort(np.random.default_rng(self.seed).permutation(len(self.queries))[:size])

    def chunks(self, queries: np.ndarray, depth: int) -> Sequence[np.ndarray]:
        """Cut positions among the queries into blocks that take a similar amount of memory."""
        if not len(queries):
            return []
        starts = self.queries.starts
        entries = depth if self.only is None else row_lengths(self.only)[queries]
        entries = entries + (starts[queries + 1] - starts[queries]) // _ROWS_PER_ENTRY
        ends = np.cumsum(np.maximum(entries, _ENTRIES_PER_BLOCK // _MOST_QUERIES_PER_BLOCK))
        n_blocks = -(-ends[-1] // _ENTRIES_PER_BLOCK)
        if ends[-1] > _ENTRIES_PER_BLOCK // 4:
            n_blocks += n_blocks % 2  # An odd block out would leave a second core idle.
        numbers = (ends - 1) * n_blocks // ends[-1]
        return np.split(queries, np.flatnonzero(np.diff(numbers)) + 1)

    def _task(self, positions: np.ndarray) -> _Task:
        only = None if self.only is None else self.only[positions]
        return _Task(positions, self.queries.take(positions), only)

    def block(
        self, retrieval: Retrieval, fitted: Mapping[str, Arrays], queries: np.ndarray
    ) -> Block:
        """Put some of the queries before the fitted sources."""
        return Block(retrieval, fitted, *self._task(queries)[1:])

    def map[Result](
        self,
        work: Callable[[Block, np.ndarray], Result],
        retrieval: Retrieval,
        batches: Iterable[np.ndarray],
        label: str,
        fit_seconds: dict[str, float] | None = None,
        *,
        portable: bool = False,
    ) -> Iterator[Result]:
        """Fit, then yield work(block, its queries' positions) for each block in order.

        A batch is an array of positions among the queries. No block spans two batches.
        `portable` work refers to nothing large and changes nothing, so a cluster can do it.
        """
        chunks = [chunk for batch in batches for chunk in self.chunks(batch, retrieval.depth)]
        if not chunks:
            return

        def steps() -> Iterator[tuple[Result] | None]:
            fitted = {}
            for name, arrays in self.fit_each(retrieval.plan, fit_seconds):
                fitted[name] = arrays
                yield None
            if portable and self.options.scheduler:
                results = self._on_cluster(work, retrieval, fitted, chunks, self.options.scheduler)
            else:
                held = sum(map(size_of, fitted.values()))
                results = ordered_map(
                    lambda chunk: work(self.block(retrieval, fitted, chunk), chunk),
                    chunks,
                    self._at_once(held, _ENTRY_BYTES * _ENTRIES_PER_BLOCK),
                )
            yield from zip(results)

        total = 1 + len(retrieval.plan) + len(chunks)
        yield from (step[0] for step in self.progress.track(steps(), label, total) if step)

    def _on_cluster[Result](
        self,
        work: Callable[[Block, np.ndarray], Result],
        retrieval: Retrieval,
        fitted: dict[str, Arrays],
        chunks: list[np.ndarray],
        address: str,
    ) -> Iterator[Result]:
        # A block reads its own histories, and of the dataset only the facts and rules.
        facts = replace(self.dataset, events=self.dataset.events.take(np.arange(0)))
        bare = Dataset(events=facts.events, n_users=0, n_items=0, n_catalogue=0)

        def run(task: _Task) -> Result:
            histories = replace(task.histories, dataset=facts)
            return work(Block(retrieval, fitted, histories, task.only), task.positions)

        tasks = (
            task._replace(histories=replace(task.histories, dataset=bare))
            for task in map(self._task, chunks)
        )
        return cluster_map(run, tasks, address)
