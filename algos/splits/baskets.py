"""Tell from the targets' histories whether the organiser cut inside a basket, or between two."""

import numpy as np

from algos.data.histories import Histories
from algos.splits.matching import length_buckets

_FEWEST_SHARED_STEPS = 0.02  # the share of rows that share their step with an earlier row
_CONVINCING = 5  # in nats


def cuts_between_steps(everyone: Histories, targets: np.ndarray, items: int | None) -> bool:
    """Return whether the targets' last steps are whole. A step is a basket or an instant.

    Hiding the last `items` rows, or (None) all after a random row, leaves last steps that are
    smaller than the earlier ones. Without evidence, baskets are whole and tied times are not.
    """
    steps, user = everyone.steps, everyone.events.user
    place = np.arange(len(steps)) - np.searchsorted(steps, steps)
    if np.count_nonzero(place) <= _FEWEST_SHARED_STEPS * len(place):
        return False
    sizes, earlier = length_buckets(place + 1), np.flatnonzero(everyone.steps_back > 0)
    ends = earlier[steps[earlier] != steps[earlier + 1]]
    cuts = earlier
    if items is not None:
        cuts = (ends - items)[ends - items >= everyone.starts[user[ends]]]
    # A user's only step is a poor guide: such users differ from those who come back.
    lasts = np.intersect1d(everyone.newest[ends], everyone.starts[targets + 1] - 1)

    def likelihood(rows: np.ndarray) -> float:
        counts = 1 + np.bincount(sizes[rows], minlength=sizes.max() + 1)
        return float(np.log(counts / counts.sum())[sizes[lasts]].sum())

    prior = _CONVINCING if everyone.events.basket is not None else -_CONVINCING
    return likelihood(ends) - likelihood(cuts) + prior > 0
