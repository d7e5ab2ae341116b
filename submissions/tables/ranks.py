"""Rank the rows of lists that lie end to end."""

import numpy as np


def ranks_in_lists(
    starts: np.ndarray, scores: np.ndarray, ties: np.ndarray | None = None
) -> np.ndarray:
    """Return each row's place from 0, best first. The lower of `ties`, or the earlier, wins."""
    owner = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    places = np.empty(len(scores), np.int64)
    order = np.lexsort((-scores, owner) if ties is None else (ties, -scores, owner))
    places[order] = np.arange(len(scores)) - starts[owner]
    return places
