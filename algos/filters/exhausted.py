"""Lower items whose every interaction is already in the data, so that none can be hidden."""

import numpy as np

from algos.data.candidates import Candidates
from algos.data.dataset import Dataset
from algos.data.histories import Histories
from algos.filters.base import Filter


def missing(dataset: Dataset) -> str | None:
    """It needs a `true_count` column."""
    return "true counts" if dataset.items.true_count is None else None


def exhausted_items(dataset: Dataset, counts: np.ndarray) -> np.ndarray:
    """Mark the items whose true count is known and no higher than their count in the data."""
    assert dataset.items.true_count is not None
    return dataset.items.true_count <= counts


def marks(candidates: Candidates, histories: Histories, counts: np.ndarray) -> np.ndarray:
    """Mark the exhausted candidates."""
    return exhausted_items(histories.dataset, counts)[candidates.items]


# Not 0: counts that were fetched later than the data are noisy.
FILTER = Filter(name="exhausted", strength=0.2, marks=marks, missing=missing)
