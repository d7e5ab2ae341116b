"""Give a hold-out new items of its own, where the organiser lists new items for everyone.

The real ones have no row to hide, so beside them a ranker would learn that new items are never
answers. Items whose rows are all hidden take their places.
"""

import numpy as np

from algos.splits.hideable import Hidden, Hideable

MOST_MADE_NEW = 0.2  # of the items; the sources need the rest


def with_stand_ins(
    rows: Hideable, hidden: Hidden, random: np.random.Generator
) -> tuple[Hidden, np.ndarray]:
    """Return what to hide, and a mask of eligible items with the real one's share of new items."""
    seen, allowed = rows.items_of(rows.learnable), rows.dataset.rules.allowed
    allowed = np.ones(len(seen), bool) if allowed is None else allowed
    n_new = np.count_nonzero(allowed & ~seen)
    # Items that the hold-out has made new by itself come first: they are most like the real ones.
    has_rows = rows.items_of(rows.learnable & ~hidden.rows)
    order = np.argsort(np.where(seen, has_rows + random.random(len(seen)), np.inf))
    made = np.zeros(len(seen), bool)
    made[order[: min(n_new, int(np.ceil(MOST_MADE_NEW * seen.sum())))]] = True
    old = allowed & seen & (random.random(len(seen)) * n_new < made.sum())
    return Hidden(hidden.rows | made[rows.dataset.events.item], hidden.answers), old | made
