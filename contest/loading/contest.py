"""A loaded contest."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from algos.data.dataset import Dataset, Events, Facts, Rules
from contest.config import Config


@dataclass(frozen=True, kw_only=True)
class Targets:
    """One entry per row of the submission, in the order to write them."""

    users: np.ndarray  # int32; a user may have several rows when rows have ids or items
    row_ids: pa.Array  # what starts each row: the user's id, the `id` column, or `row_id` filled in
    items: np.ndarray | None = None  # int32, in a rating contest
    times: np.ndarray | None = None  # float64 Unix seconds

    def __len__(self) -> int:
        return len(self.users)


@dataclass(frozen=True, kw_only=True)
class Contest:
    """A dataset with the ids that its numbers stand for, and the rows to answer."""

    config: Config
    dataset: Dataset
    user_ids: pa.Array  # empty for anonymous users
    item_ids: pa.Array
    targets: Targets
    given: csr_array | None = None  # users x items: the answers of a `given` hold-out
    item_names: pa.Array | None = None  # empty where an item has none
    written_item_ids: pa.Array | None = None  # after `item_map`; empty where it has none
    input_paths: tuple[Path, ...] = ()  # the config too

    @property
    def written_ids(self) -> pa.Array:
        """Each item's id in a submission."""
        return self.item_ids if self.written_item_ids is None else self.written_item_ids


PARTS = (Dataset, Events, Facts, Rules, Targets)
