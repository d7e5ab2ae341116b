"""A contest of requests as the blend sees it, and the feature table of any of its requests."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain

import numpy as np

from algos.data.candidates import Candidates
from algos.data.dataset import Dataset
from algos.data.histories import Histories
from algos.data.matrices import binary, row_numbers, summed
from algos.data.queries import Queries
from algos.data.requests import Requests
from algos.errors import SettingError
from algos.parallel import ordered_map
from algos.sources import Sources, source_of
from algos.splits.folds import Fold
from algos.splits.request_folds import NEGATIVES, RequestFold, RequestSplit, split_requests
from blending.experiment import Executor
from blending.features.pairs import pair_features
from blending.features.table import UNKNOWN, Feature, FeatureTable
from blending.groups import Groups
from blending.rankers.settings import RequestSettings
from blending.requests.features import Describer, Task, within_list
from blending.requests.keys import LogColumns
from blending.requests.labelled import Labelled
from blending.retrieval.block import Block, Retrieval
from submissions.evaluation.metrics import Metric

_ROWS_AT_ONCE = 200_000


@dataclass(frozen=True, kw_only=True)
class RequestExperiment:
    """`sources` holds the ones that can run, and `skipped` why the others cannot."""

    requests: Requests
    dataset: Dataset
    look_ahead: bool
    metric: Metric
    groups: Groups
    settings: RequestSettings
    sources: Sources
    skipped: dict[str, str]
    executor: Executor
    seed: int

    @cached_property
    def split(self) -> RequestSplit:
        """The folds."""
        return split_requests(self.requests, self.dataset, self.settings.rows, self.seed)

    @cached_property
    def _describer(self) -> Describer:
        columns = LogColumns(self.requests, self.dataset, self.seed, self.executor.threads)
        return Describer(columns, self.look_ahead)

    def retrieval(self, sources: Iterable[str]) -> Retrieval:
        """Return how some of the sources score the shown rows. Nothing is retrieved."""
        return Retrieval({name: self.sources[name] for name in sources}, True, 0, 0, 0)

    def histories(self, fold: RequestFold, users: np.ndarray) -> tuple[Fold, Histories]:
        """Return what the sources may learn from for a fold, and these users' histories."""
        events, visible = self.dataset.events, fold.visible_events(self.requests, self.dataset)
        now = events.end(visible)
        own = Histories.of(self.dataset, events.take(visible), users, now)
        known = Fold(
            queries=Queries.of(own), name=fold.name, visible=visible, now=now, seed=self.seed
        )
        return known, own

    def lengths(self, fold: RequestFold, ids: np.ndarray) -> np.ndarray:
        """Return the number of distinct items in each request's history."""
        if self.requests.users is None or not len(self.dataset.events):
            return np.zeros(len(ids), np.int64)
        everyone = self.histories(fold, np.arange(self.dataset.n_users))[1]
        return np.append(everyone.lengths, 0)[self.requests.users[ids]]

    def table(self, fold: RequestFold, ids: np.ndarray, retrieval: Retrieval) -> FeatureTable:
        """Describe the rows of some of a fold's requests."""
        lists = self.requests.lists(ids)
        tasks = [*self._describer.tasks(fold, ids), *self.source_tasks(fold, ids, retrieval)]
        parts = ordered_map(lambda task: list(task()), tasks, self.executor.threads)
        label = f"Describing: {fold.name}"
        return FeatureTable.of(
            lists, chain.from_iterable(self.executor.track(parts, label, len(tasks)))
        )

    def tables(
        self, fold: RequestFold, retrieval: Retrieval
    ) -> Iterator[tuple[np.ndarray, FeatureTable]]:
        """Describe a fold's requests a part at a time, so that memory does not grow with them."""
        for ids in self._parts(fold.ids):
            yield ids, self.table(fold, ids, retrieval)

    def _parts(self, ids: np.ndarray) -> list[np.ndarray]:
        parts = np.cumsum(self.requests.sizes[ids]) // _ROWS_AT_ONCE
        return np.split(ids, np.flatnonzero(np.diff(parts)) + 1)

    def to_learn_from(self, rows: Labelled) -> Labelled:
        """Return the rows, or a sample of each list where lists are long."""
        random = np.random.default_rng([self.seed, 23, rows.ids[0]])
        return rows.thinned(NEGATIVES, random) if self.split.thins else rows

    def with_labels(self, fold: RequestFold, ids: np.ndarray, retrieval: Retrieval) -> Labelled:
        """Describe some of a hold-out's requests."""
        labels = self.requests.labels[self.requests.rows_of(ids)]
        return Labelled(ids, self.lengths(fold, ids), self.table(fold, ids, retrieval), labels)

    def labelled_parts(self, retrieval: Retrieval, validation: bool) -> Iterator[Labelled]:
        """Describe the validation requests, or the others, a part at a time."""
        parts = [
            (fold, ids)
            for fold in self.split.holdouts
            for ids in self._parts(fold.ids[self.split.is_validation[fold.ids] == validation])
            if len(ids)
        ]
        if not parts:
            raise SettingError(
                "has too few requests to hold some out. Give a longer log.", "requests"
            )
        return (self.with_labels(fold, ids, retrieval) for fold, ids in parts)

    def labelled(self, retrieval: Retrieval, validation: bool) -> Labelled:
        """Return the validation requests whole, or what is learned from of the others."""
        whole = self.labelled_parts(retrieval, validation)
        parts = list(whole if validation else map(self.to_learn_from, whole))
        return parts[0] if len(parts) == 1 else Labelled.stack(parts)

    def source_tasks(
        self, fold: RequestFold, ids: np.ndarray, retrieval: Retrieval
    ) -> Iterator[Task]:
        """Ask the sources about each pair of a user and a shown item, once."""
        if not retrieval.sources or self.requests.users is None:
            return
        lists, n_items = self.requests.lists(ids), self.dataset.n_items
        owners = lists.spread(self.requests.users[ids])
        # A request with no user is asked about as user 0, and what comes back is not used.
        users, queries = np.unique(np.maximum(owners, 0), return_inverse=True)
        pairs = binary(summed(queries, lists.items, 1, (len(users), n_items)))
        known, histories = self.histories(fold, users)
        known = replace(known, queries=Queries.of(histories, pairs))
        label, everyone = f"Asking the sources: {fold.name}", [known.queries.ids]
        blocks = self.executor.map(_pair_table, known, retrieval, everyone, label, portable=True)
        table = FeatureTable.stack(list(blocks))
        codes = row_numbers(pairs).astype(np.int64) * n_items + pairs.indices
        entries = np.searchsorted(codes, queries * n_items + lists.items)

        def describe(feature: Feature, values: np.ndarray) -> Iterator[tuple[Feature, np.ndarray]]:
            own = np.where((values[entries] > UNKNOWN) & (owners >= 0), values[entries], np.nan)
            yield from (
                within_list(feature, own, lists) if feature.kind == "signal" else [(feature, own)]
            )

        yield from (
            partial(describe, *each) for each in zip(table.features, table.values, strict=True)
        )


def _pair_table(block: Block) -> FeatureTable:
    lists = Candidates.from_sparse(block.queries.given)
    scores = (
        (
            Feature(f"{name}:score", "signal", name, source_of(name)),
            signal.scorer.pairs(lists).total,
        )
        for name, signal in block.signals.items()
    )
    context = pair_features(lists, block.histories, block.fitted, repeats=True)
    return FeatureTable.of(lists, chain(scores, (c for c in context if c[0].kind != "filter")))
