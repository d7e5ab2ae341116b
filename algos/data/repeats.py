"""Which of a user's events keep their item from being an answer again."""

import numpy as np

from algos.data.dataset import Dataset, Events

# Whether a seen item can be an answer: never, always, or if seen only through these event types.
Repeats = bool | tuple[int, ...]


def blocking_events(dataset: Dataset, events: Events, repeats: Repeats) -> np.ndarray:
    """Mark the events after which their item can no longer be an answer.

    A removal undoes the pair's earlier events.
    """
    if isinstance(repeats, bool):
        blocking = np.full(len(events), not repeats)
    else:
        assert events.kind is not None
        blocking = ~np.isin(events.kind, repeats)
    if dataset.removals and events.kind is not None:
        pairs = np.unique(events.pair_codes(dataset.n_items), return_inverse=True)[1]
        removals, last = (
            np.flatnonzero(np.isin(events.kind, dataset.removals)),
            np.full(len(pairs), -1),
        )
        np.maximum.at(last, pairs[removals], removals)
        blocking &= np.arange(len(pairs)) > last[pairs]
    return blocking
