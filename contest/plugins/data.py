"""What a plug-in is shown: some users' visible rows, as pandas and SciPy objects."""

__lazy_modules__ = ["pandas"]

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import csr_array

from algos.data.dataset import Dataset, Events
from algos.data.matrices import binary, summed
from contest.plugins.columns import event_columns
from contest.plugins.deferred import Deferred


@dataclass(frozen=True)
class Tables:
    """The user's own columns, with a row for each item and each user."""

    items: Deferred[pa.Table]
    users: Deferred[pa.Table]


class Data:
    """Users and items are row numbers in `users` and `items`. Each part is a copy of its own.

    It keeps no `Dataset`, since a block's holds the hidden rows too.
    """

    def __init__(
        self,
        dataset: Dataset,
        events: Events,
        user_numbers: np.ndarray,
        tables: Tables,
        settings: Mapping[str, Any],
        seed: int,
    ) -> None:
        self.user_numbers = user_numbers.copy()  # each user's row in the `data` that `fit` got
        self.settings = deepcopy(dict(settings))
        self.seed = seed
        self.shape = (len(user_numbers), dataset.n_items)
        self._events, self._kinds, self._tables = events, dataset.kinds, tables
        self._tags = dataset.items.text | dataset.items.tags
        self._vectors = dataset.items.vectors

    @cached_property
    def events(self) -> pd.DataFrame:
        """One row per interaction, by user and then oldest first."""
        return frame(event_columns(self._events, self._kinds))

    @cached_property
    def matrix(self) -> csr_array:
        """Users x items, with a 1 where the user has the item."""
        return binary(summed(self._events.user, self._events.item, 1, self.shape))

    @cached_property
    def items(self) -> pd.DataFrame:
        """Each item's `id` and columns."""
        return frame(self._tables.items.get())

    @cached_property
    def users(self) -> pd.DataFrame:
        """Each user's `id` and columns."""
        return frame(self._tables.users.get().take(self.user_numbers))

    @cached_property
    def item_tags(self) -> dict[str, csr_array]:
        """Items x tags, or words, for each column of `tags` or `text`."""
        return deepcopy(self._tags)

    @cached_property
    def item_vectors(self) -> dict[str, np.ndarray]:
        """Items x dimensions for each of `vectors`, and as `text` for `[embeddings]`."""
        return deepcopy(self._vectors)


def frame(columns: Mapping[str, Any] | pa.Table) -> pd.DataFrame:
    """Return a data frame that shares no memory that could be written to."""
    return pa.table(columns).to_pandas(use_threads=False).copy()
