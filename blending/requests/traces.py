"""What showing an item leaves in a log besides labels, such as how long the page stayed open.

Labels stop where the test starts, but these go on, and they hint at what is being chosen now.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from algos.data.candidates import Candidates
from algos.data.requests import Requests
from algos.data.timeline import Timeline
from blending.features.table import UNKNOWN

UNIT = 1 << 16  # weights are whole numbers of this part of 1
_MOST_NUMBERS = 4


class Trace(NamedTuple):
    """Showings by item, with running totals of their weighted values and of their weights."""

    timeline: Timeline
    values: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, timeline: Timeline, values: np.ndarray, weights: np.ndarray) -> Trace:
        """Take a value and a weight, neither far from 1, for each of a timeline's events."""
        totals = ((UNIT * each).astype(np.int64) for each in (values * weights, weights))
        return cls(timeline, *map(timeline.running, totals))


def _centred_ranks(values: np.ndarray, logged: np.ndarray) -> np.ndarray:
    """From -1 to 1, by the log's values alone."""
    values = np.fmax(values, UNKNOWN)
    known = np.sort(values[logged])
    places = np.searchsorted(known, values, "left") + np.searchsorted(known, values, "right")
    return places / max(len(known), 1) - 1


def traces(requests: Requests, shown: Timeline, ticks: np.ndarray) -> Iterator[tuple[str, Trace]]:
    """Yield each trace by name. `shown` holds every row under its item's number plus 1."""
    logged, owners = np.arange(len(requests)) < requests.n_logged, requests.owners
    # A row of a short list gets more of its user's attention than one of a long list.
    attention = 1 / requests.sizes[owners]
    for name, values in list(requests.request_numbers.items())[:_MOST_NUMBERS]:
        yield f"mean {name}", Trace.of(shown, _centred_ranks(values, logged)[owners], attention)
    if requests.users is None or requests.times is None:
        return
    order = np.lexsort((ticks, requests.users))
    follows = (np.diff(requests.users[order]) == 0) & (np.diff(ticks[order]) > 0)
    follows &= requests.users[order[1:]] >= 0
    earlier, later = order[:-1][follows], order[1:][follows]
    if not logged[later].any():
        return
    # What a user does next is known only from then on, so it is entered at the later time.
    lists = requests.lists(earlier)
    after = Timeline.of(shown.clock, lists.items + 1, lists.spread(ticks[later]))
    pauses = requests.times[later] - requests.times[earlier]
    weights = lists.spread((pauses <= np.median(pauses[logged[later]])) / lists.lengths)
    yield "left the next list", Trace.of(after, _left(requests, lists, later), weights)


def _left(requests: Requests, lists: Candidates, later: np.ndarray) -> np.ndarray:
    """Whether each item is gone from the user's next list, against the rest of its own."""
    pairs = np.sort(requests.owners.astype(np.int64) << 32 | requests.items)
    wanted = lists.spread(later) << 32 | lists.items
    gone = 1.0 * (pairs.take(np.searchsorted(pairs, wanted), mode="clip") != wanted)
    return lists.centred(gone)
