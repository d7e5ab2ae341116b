"""Cut a log of requests so that each knows only as much of the labels as a target will."""

from dataclasses import dataclass

import numpy as np

from algos.data.dataset import Dataset
from algos.data.requests import Requests

_RANDOM_FOLDS, _MOST_PERIODS = 5, 6
_FEWEST_PERIODS = 3  # where the first would know nothing at all
_VALIDATION_SHARES = (0.2, 0.5)


@dataclass(frozen=True)
class RequestFold:
    """Some requests, and whose labels they may know."""

    name: str
    ids: np.ndarray  # ascending
    known: np.ndarray  # a mask over the logged requests
    cutoff: float | None = None  # nothing from this time on is known

    def visible_events(self, requests: Requests, dataset: Dataset) -> np.ndarray:
        """Mark the interactions that sources may learn from, and that histories hold."""
        events = dataset.events
        if self.cutoff is not None and events.time is not None:
            return events.time < self.cutoff
        if requests.users is None:
            return np.ones(len(events), bool)
        rows = np.flatnonzero(requests.labels > 0)
        rows = rows[~self.known[requests.owners[rows]]]
        hidden = requests.users[requests.owners[rows]].astype(np.int64) * dataset.n_items
        return ~np.isin(events.pair_codes(dataset.n_items), hidden + requests.items[rows])


@dataclass(frozen=True)
class RequestSplit:
    """The targets' fold, and the logged requests' folds, newest first."""

    targets: RequestFold
    holdouts: list[RequestFold]
    is_validation: np.ndarray  # for each logged request; no other's features rest on its label
    by_time: bool


def split_requests(requests: Requests, dataset: Dataset, most_rows: int, seed: int) -> RequestSplit:
    """Follow the test: later requests if it comes later, else other users if it has others."""
    logged, random = requests.n_logged, np.random.default_rng([seed, 20])
    times, users, everything = requests.times, requests.users, np.ones(logged, bool)
    sampled = random.random(logged) < most_rows / requests.starts[logged]
    if times is not None and np.median(times[logged:]) > times[:logged].max() > times[0]:
        own = times[:logged]
        target_fold = RequestFold("targets", requests.targets, everything, times[logged:].min())
        # A model ages, so validation reaches about as far past training as the test does.
        share = np.clip(np.ptp(times[logged:]) / np.ptp(times), *_VALIDATION_SHARES)
        latest = own >= max(np.quantile(own, 1 - share), np.nextafter(own[0], np.inf))
        folds = _periods(own, times[logged:], dataset, sampled)
        return RequestSplit(target_fold, folds, latest, by_time=True)
    units = np.arange(logged)
    if users is not None and np.isin(users[logged:], users[:logged]).mean() < 0.5:
        units = np.unique(requests.clusters(units), return_inverse=True)[1]
    part = random.permutation(units.max() + 1)[units] % _RANDOM_FOLDS
    folds = [
        RequestFold(
            f"holdout-{n + 1}", np.flatnonzero(sampled & (part == n)), (part != n) & (part > 0)
        )
        for n in range(_RANDOM_FOLDS)
    ]
    target_fold = RequestFold("targets", requests.targets, everything)
    return RequestSplit(target_fold, [f for f in folds if len(f.ids)], part == 0, by_time=False)


def _periods(
    logged: np.ndarray, targets: np.ndarray, dataset: Dataset, sampled: np.ndarray
) -> list[RequestFold]:
    """Each period is about as long as the test's, and knows what came as long before it."""
    first, span, gap = logged[0], np.ptp(logged), max(targets.min() - logged[-1], 0)
    earlier = dataset.events.time
    knows_something = len(dataset.events) and (earlier is None or earlier.min() < first)
    count = round(span / max(np.ptp(targets), span / _MOST_PERIODS))
    count = max(count, 1 if knows_something else _FEWEST_PERIODS)
    gap = min(gap, span / count) * (gap > span / 100)
    period = np.minimum((logged - first) * count // span, count - 1)
    folds: list[RequestFold] = []
    for number in reversed(range(count)):
        if len(ids := np.flatnonzero(sampled & (period == number))):
            cutoff = logged[period == number][0] - gap
            folds.append(RequestFold(f"holdout-{len(folds) + 1}", ids, logged < cutoff, cutoff))
    return folds
