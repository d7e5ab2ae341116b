"""A loaded contest."""

from __future__ import annotations

__lazy_modules__ = ["submissions.formats.rows"]

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from algos.data.dataset import Dataset, Events, Facts, Rules
from algos.data.repeats import Repeats
from algos.data.requests import Requests
from contest.config import NEEDS_PAIRS, Config
from submissions.formats.rows import Shown
from submissions.tables.arrow import as_arrow, take
from submissions.tables.table import Column


@dataclass(frozen=True, kw_only=True)
class Targets:
    """One entry per row of the submission, or per request, in the order to write them."""

    users: np.ndarray  # int32; a user may have several rows when rows have ids or items
    row_ids: pa.Array  # what starts each row: the user's id, the `id` column, or `row_id` filled in
    items: np.ndarray | None = None  # int32, in a rating contest
    times: np.ndarray | None = None  # float64 Unix seconds
    objectives: np.ndarray | None = None  # positions in `[[objectives]]`
    file_rows: np.ndarray | None = None  # for each row that requests show: its place in the files

    def __len__(self) -> int:
        return len(self.users)

    def of_objective(self, number: int) -> Targets:
        """Keep the rows of one objective."""
        rows = np.flatnonzero(self.objectives == number)
        return Targets(users=self.users[rows], row_ids=take(self.row_ids, rows))


@dataclass(frozen=True, kw_only=True)
class Contest:
    """A dataset with the ids that its numbers stand for, and the rows to answer."""

    config: Config
    dataset: Dataset
    user_ids: pa.Array  # empty for anonymous users
    item_ids: pa.Array
    targets: Targets
    requests: Requests | None = None
    logged_ids: pa.Array | None = None  # of the requests that are no targets
    given: csr_array | None = None  # users x items: the answers of a `given` hold-out
    item_names: pa.Array | None = None  # empty where an item has none
    prose: dict[str, pa.Array | None] = field(default_factory=dict)  # for `[embeddings]`
    written_item_ids: pa.Array | None = None  # after `item_map`; empty where it has none
    input_paths: tuple[Path, ...] = ()  # the config too
    contents: dict[Path, str] = field(default_factory=dict)  # a hash of each table's file

    @property
    def written_ids(self) -> pa.Array:
        """Each item's id in a submission."""
        return self.item_ids if self.written_item_ids is None else self.written_item_ids

    @property
    def repeats(self) -> Repeats:
        """The config's `repeats`, by the event types' numbers. Removals never bar an item."""
        named, dataset = self.config.repeats, self.dataset
        return named is True or (*map(dataset.kinds.index, named or ()), *dataset.removals) or False

    @cached_property
    def shown(self) -> Shown:
        """The rows that the targets show. In a top-N contest, they are each one's candidates."""
        own, file_rows = self.requests, self.targets.file_rows
        if own is None or file_rows is None:
            if self.dataset.rules.only is None:
                raise self.config.error(f"{NEEDS_PAIRS}.", "submission", "format")
            pairs = self.dataset.rules.only[self.targets.users]
            items, starts = Column(pairs.indices, self.written_ids), pairs.indptr.astype(np.int64)
            return Shown(self.targets.row_ids, starts, items, np.arange(pairs.nnz))
        rows, starts = (
            np.arange(own.starts[own.n_logged], own.starts[-1]),
            own.starts[own.n_logged :],
        )
        return Shown(self.targets.row_ids, starts - starts[0], self.items_of(rows), file_rows)

    def items_of(self, rows: np.ndarray) -> Column:
        """Return the items of some rows of requests. Without ids, an item is its place from 1."""
        assert self.requests is not None
        items = self.requests.items[rows]
        return (
            Column(items, self.item_ids)
            if self.requests.has_items
            else Column.of(as_arrow(items + 1))
        )


PARTS = (Dataset, Events, Facts, Requests, Rules, Targets)
