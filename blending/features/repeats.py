"""How often, how lately and how regularly a user has taken a candidate before."""

from typing import Any

import numpy as np

from algos.data.candidates import Candidates
from algos.data.dataset import SECONDS_PER_DAY
from algos.data.histories import Histories
from algos.data.matrices import identity
from algos.kernels.sparse import SparseProduct
from blending.features.table import Named


def repeat_features(candidates: Candidates, histories: Histories) -> Named:
    """The user's own past with the candidate."""
    events, itself = histories.events, identity(histories.dataset.n_items)
    own = Candidates(histories.starts, events.item, histories.strengths)

    def over_events(values: np.ndarray) -> tuple[Any, ...]:
        """Return the sum, maximum and count of positive values over the pair's events."""
        left = own.rescored(values).as_sparse(histories.dataset.n_items)
        return tuple(SparseProduct(left, itself).pairs(candidates))

    _, nearness, rows = over_events(1 / (1 + histories.steps_back))
    yield "rows", rows
    if histories.dataset.ordered:
        steps = candidates.spread(own.reduce(np.maximum, histories.steps_back + 1))
        yield "nearness", nearness
        # Users go back and forth, so the very last item is not simply the nearest.
        yield "is_last", nearness == 1
        yield "is_previous", over_events(1.0 * (histories.steps_back == 1))[1]
        yield "share_of_steps", rows / (steps + 1)
        yield "first_step", (oldest := over_events(1 + histories.steps_back)[1])
    if histories.dataset.ordered and events.basket is not None:
        baskets = over_events(1.0 * histories.first_in_step)[0]
        with np.errstate(divide="ignore", invalid="ignore"):
            gap = np.where(baskets > 1, (oldest - 1 / nearness) / (baskets - 1), np.nan)
            yield "baskets_between", gap
            yield "baskets_overdue", 1 / (nearness * gap)
            yield "share_since_first", np.where(baskets > 0, baskets / oldest, np.nan)
    if events.time is not None:
        days = histories.days_back + 1 / SECONDS_PER_DAY
        since_first, freshest = over_events(days)[1], over_events(1 / days)[1]
        with np.errstate(divide="ignore", invalid="ignore"):
            since_last = np.where(rows > 0, 1 / freshest, np.nan)
            gap = np.where(rows > 1, (since_first - since_last) / (rows - 1), np.nan)
            yield "days_since_last", since_last
            yield "days_since_first", since_first
            yield "days_between", gap
            yield "overdue", since_last / (gap + 1)
    for name, values in events.numbers.items():
        total = over_events(np.fmax(values, 0))[0]
        yield f"total_{name}", total
        everything = own.reduce(np.add, np.fmax(values, 0)) / np.maximum(own.lengths, 1)
        yield f"relative_{name}", total / (rows * candidates.spread(everything) + 1e-6)
