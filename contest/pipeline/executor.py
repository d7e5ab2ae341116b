"""Run a fold's fits through the cache, and work over its blocks on threads or a cluster."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from threading import Lock
from time import perf_counter
from typing import Any

import numpy as np

from algos.data.arrays import Arrays, array_digest, digest
from algos.data.dataset import Dataset
from algos.data.matrices import row_lengths
from algos.data.queries import Queries
from algos.data.training_set import Journal
from algos.parallel import ordered_map
from algos.sources import Sources, with_dependencies
from algos.splits.folds import Fold, common_fold
from blending.features.items import CATALOGUE, describe
from blending.retrieval.block import Block, Retrieval
from contest.pipeline.cluster import cluster_map
from contest.progress import Progress
from contest.run_options import RunOptions
from contest.storage.cache import Cache

_ENTRIES_PER_BLOCK = 140_000
_MOST_QUERIES_PER_BLOCK = 2000
_MOST_ROWS_AHEAD = 2_000_000
_MOST_FITS_AT_ONCE = 3  # each has threads of its own, so more would only take memory
_ROWS_PER_ENTRY = 8  # this many rows of history take a candidate's room in a block


def cut_into_blocks(queries: Queries, ids: np.ndarray, depth: int) -> Sequence[np.ndarray]:
    """Cut positions among the queries into blocks that take a similar amount of memory."""
    if not len(ids):
        return []
    starts = queries.histories.starts
    entries = depth if queries.given is None else row_lengths(queries.given)[ids]
    entries = entries + (starts[ids + 1] - starts[ids]) // _ROWS_PER_ENTRY
    ends = np.cumsum(np.maximum(entries, _ENTRIES_PER_BLOCK // _MOST_QUERIES_PER_BLOCK))
    n_blocks = -(-ends[-1] // _ENTRIES_PER_BLOCK)
    if ends[-1] > _ENTRIES_PER_BLOCK // 4:
        n_blocks += n_blocks % 2  # An odd block out would leave a second core idle.
    return np.split(ids, np.flatnonzero(np.diff((ends - 1) * n_blocks // ends[-1])) + 1)


@dataclass(frozen=True)
class _Journal(Journal):
    cache: Cache
    slot: str
    key: str
    progress: Progress

    def load(self) -> Arrays | None:
        return self.cache.load(self.slot, self.key)

    def save(self, state: Arrays) -> None:
        self.cache.store(self.slot, self.key, state)

    def track[Step](self, steps: Iterable[Step], label: str, total: int) -> Iterator[Step]:
        return self.progress.track(steps, label, total)


@dataclass(frozen=True)
class CachingExecutor:
    """The `Executor` of one contest."""

    data_key: str  # a hash of the dataset
    key: str  # a hash of all the inputs and settings
    cache: Cache
    progress: Progress
    options: RunOptions
    holdouts: Callable[[], Sequence[Fold]] = list
    # By fold and source: how long the last fit, or its loading, took.
    seconds: dict[tuple[str, str], float] = field(default_factory=dict)
    _ahead: dict[str, Arrays] = field(default_factory=dict)  # by key, until it is asked for

    @property
    def threads(self) -> int:
        return self.options.threads

    def track[Step](self, steps: Iterable[Step], label: str, total: int) -> Iterator[Step]:
        return self.progress.track(steps, label, total)

    def remembered(self, slot: str, inputs: object, build: Callable[[], Any]) -> Any:
        def as_arrays() -> Arrays:
            return {"json": np.array(json.dumps(build()))}

        return json.loads(str(self.cache.fetch(slot, digest(self.key, inputs), as_arrays)["json"]))

    def fold_key(self, fold: Fold) -> str:
        """Return a hash of all that a fit reads, but for its own settings."""
        masks = map(_mask_digest, (fold.visible, fold.incomplete))
        return digest(self.data_key, *masks, fold.most_rows, fold.now, fold.seed)

    def _fit_keys(self, fold: Fold, sources: Sources) -> dict[str, str]:
        key = self.fold_key(fold)
        rules = (fold.active_days, fold.drifts, fold.possible is None, _mask_digest(fold.listed))
        keys = {CATALOGUE: digest(key, *rules)}
        for name in sources:
            reads = [each.reads for each in with_dependencies(sources, [name]).values()]
            start = sources[name].source.pretrain and self.fold_key(self._common(fold))
            keys[name] = digest(key, name, reads, start)
        return keys

    def _common(self, fold: Fold) -> Fold:
        return common_fold(self.holdouts() or [fold])

    def _pretrained(self, fold: Fold, sources: Sources) -> dict[str, Arrays]:
        """Return the first fits, making any that the cache lacks."""

        def fetch(name: str) -> Arrays:
            common = self._common(fold)
            key = digest(self.fold_key(common), sources[name].reads)
            journal = _Journal(self.cache, f"{common.name}/{name}-unfinished", key, self.progress)
            return self.cache.fetch(
                f"{common.name}/{name}",
                key,
                lambda: sources[name].pretrain(common.training_set(self.threads), journal),
            )

        return {name: fetch(name) for name, each in sources.items() if each.source.pretrain}

    @contextmanager
    def fitting_ahead(self, folds: Sequence[Fold], sources: Sources) -> Iterator[None]:
        small = folds and len(folds[0].dataset.events) <= _MOST_ROWS_AHEAD
        if self.options.at_once == 1 or not small or self.options.memory is not None:
            yield
            return
        self._pretrained(folds[0], sources)  # here, so that no two threads start it
        with ThreadPoolExecutor(1) as pool:
            fitting = pool.submit(dict, self.fit_each(folds[0], sources))
            yield
            keys = self._fit_keys(folds[0], sources)
            self._ahead.update({keys[name]: arrays for name, arrays in fitting.result().items()})

    def _fit_on_cluster(
        self, fold: Fold, sources: Sources, keys: dict[str, str], address: str
    ) -> None:
        """Put in the cache the missing fits that need nothing but the fold's rows."""
        missing = {
            name: each
            for name, each in sources.items()
            if not (each.source.depends_on or each.source.pretrain or each.source.fingerprint)
            and not self.cache.has(f"{fold.name}/{name}", keys[name])
        }
        if missing:
            train = fold.training_set()
            fits = cluster_map(lambda source: source.fit(train), missing.values(), address)
            for name, arrays in zip(missing, fits, strict=True):
                self.cache.store(f"{fold.name}/{name}", keys[name], arrays)

    def fit_each(self, fold: Fold, sources: Sources) -> Iterator[tuple[str, Arrays]]:
        """Yield the catalogue's arrays, then each source's; several are fitted at once."""
        fitted: dict[str, Arrays] = {}
        fits: dict[str, Future[None]] = {}
        keys, gathering = self._fit_keys(fold, sources), Lock()
        starts = self._pretrained(fold, sources)
        if self.options.scheduler:
            self._fit_on_cluster(fold, sources, keys, self.options.scheduler)
        shared = cache(
            lambda: replace(fold.training_set(self.threads), fitted=fitted, pretrained=starts)
        )

        def build(name: str) -> Arrays:
            with gathering:
                train = shared()
            if name == CATALOGUE:
                return describe(train, fold.allowed(), fold.drifts)
            return sources[name].fit(train)

        def fetch(name: str) -> None:
            for dependency in list(with_dependencies(sources, [name]))[:-1]:
                fits[dependency].result()
            if keys[name] in self._ahead:
                fitted[name] = self._ahead.pop(keys[name])
                return
            started, slot = perf_counter(), f"{fold.name}/{name}"
            fitted[name] = self.cache.fetch(slot, keys[name], partial(build, name))
            self.seconds[fold.name, name] = perf_counter() - started

        pool = ThreadPoolExecutor(min(self.options.at_once, _MOST_FITS_AT_ONCE))
        try:
            for name in keys:
                fits[name] = pool.submit(fetch, name)
            for name, fit in fits.items():
                fit.result()
                yield name, fitted[name]
        finally:
            pool.shutdown(cancel_futures=True)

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
        queries = fold.queries
        cuts = [ids for own in batches for ids in cut_into_blocks(queries, own, retrieval.depth)]
        if not cuts:
            return
        self._pretrained(fold, retrieval.sources)  # under a progress bar of its own

        def steps() -> Iterator[tuple[Result] | None]:
            fitted = {}
            for name, arrays in self.fit_each(fold, retrieval.sources):
                fitted[name] = arrays
                yield None
            block = partial(Block, retrieval, fitted)
            if portable and (address := self.options.scheduler):
                yield from zip(_on_cluster(work, block, fold, cuts, address))
                return
            at_once = self.options.at_once
            yield from zip(ordered_map(lambda ids: work(block(queries.take(ids))), cuts, at_once))

        total = 1 + len(retrieval.sources) + len(cuts)
        yield from (step[0] for step in self.track(steps(), label, total) if step)


def _mask_digest(mask: np.ndarray | None) -> str | None:
    return None if mask is None else array_digest({"": np.packbits(mask)})


def _on_cluster[Result](
    work: Callable[[Block], Result],
    block: Callable[[Queries], Block],
    fold: Fold,
    cuts: list[np.ndarray],
    address: str,
) -> Iterator[Result]:
    """A block reads its own histories, and of the dataset only what is sent once: facts, rules."""
    facts = replace(fold.dataset, events=fold.dataset.events.take(np.arange(0)))
    bare = Dataset(events=facts.events, n_users=0, n_items=0, n_catalogue=0)
    tasks = (_within(fold.queries.take(ids), bare) for ids in cuts)
    return cluster_map(lambda queries: work(block(_within(queries, facts))), tasks, address)


def _within(queries: Queries, dataset: Dataset) -> Queries:
    return replace(queries, histories=replace(queries.histories, dataset=dataset))
