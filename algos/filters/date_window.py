"""Lower items created before the user's oldest or after their newest."""

import numpy as np

from algos.data.candidates import Candidates
from algos.data.dataset import Dataset
from algos.data.histories import Histories
from algos.filters.base import Filter, history_extreme


def missing(dataset: Dataset) -> str | None:
    """It needs a `created` column."""
    return "creation dates" if dataset.items.created is None else None


def marks(candidates: Candidates, histories: Histories, counts: np.ndarray) -> np.ndarray:
    """An unknown date, on either side, marks nothing."""
    created = histories.dataset.items.created
    assert created is not None
    oldest = candidates.spread(history_extreme(histories, created, np.fmin))
    newest = candidates.spread(history_extreme(histories, created, np.fmax))
    return (created[candidates.items] < oldest) | (created[candidates.items] > newest)


FILTER = Filter(name="date_window", strength=0.5, marks=marks, missing=missing)
