"""Lower items that are more popular than anything in the user's history."""

import numpy as np

from algos.data.candidates import Candidates
from algos.data.histories import Histories
from algos.filters.base import Filter, history_extreme


def marks(candidates: Candidates, histories: Histories, counts: np.ndarray) -> np.ndarray:
    """A user with no history has no ceiling."""
    ceiling = history_extreme(histories, counts, np.fmax)
    return counts[candidates.items] > candidates.spread(ceiling)


FILTER = Filter(name="popularity_ceiling", strength=0.6, marks=marks)
