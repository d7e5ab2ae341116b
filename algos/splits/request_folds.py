"""Cut a log of requests so that each knows only as much of the labels as a target will."""

from dataclasses import dataclass

import numpy as np

from algos.data.dataset import Dataset
from algos.data.requests import Requests

_RANDOM_FOLDS, _MOST_PERIODS = 5, 6
_FEWEST_PERIODS = 3  # where the first would know nothing at all
_VALIDATION_SHARES = (0.2, 0.5)
NEGATIVES = 24
_MOST_DESCRIBED = 5  # times the rows to learn from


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
    thins: bool  # whether the lists are so long that only `NEGATIVES` of each are learned from


def split_requests(requests: Requests, dataset: Dataset, most_rows: int, seed: int) -> RequestSplit:
    """Follow the test: later requests if it comes later, else other users if it has others."""
    logged, times, users = requests.n_logged, requests.times, requests.users
    by_user = users is not None and np.isin(users[logged:], users[:logged]).mean() < 0.5
    (lots, part), everything = _drawn(requests, bool(by_user), seed), np.ones(logged, bool)
    sizes = requests.sizes[:logged]
    thins = sizes.mean() > 2 * NEGATIVES and not requests.is_graded
    # Thinned lists leave room for more requests to learn from.
    more = min(sizes.sum() / np.minimum(sizes, NEGATIVES).sum(), _MOST_DESCRIBED) if thins else 1

    def sampled(is_validation: np.ndarray) -> np.ndarray:
        return lots < np.where(is_validation, 1, more) * most_rows / sizes.sum()

    if times is not None and np.median(times[logged:]) > times[:logged].max() > times[0]:
        target_fold = RequestFold("targets", requests.targets, everything, times[logged:].min())
        # A model ages, so validation reaches about as far past training as the test does.
        share = np.clip(np.ptp(times[logged:]) / np.ptp(times), *_VALIDATION_SHARES)
        latest = _latest(times[:logged], share)
        folds = _periods(times[:logged], times[logged:], dataset, sampled(latest))
        return RequestSplit(target_fold, folds, latest, by_time=True, thins=thins)
    drawn = sampled(part == 0)
    folds = [
        RequestFold(
            f"holdout-{n + 1}", np.flatnonzero(drawn & (part == n)), (part != n) & (part > 0)
        )
        for n in range(_RANDOM_FOLDS)
    ]
    folds = [each for each in folds if len(each.ids)]
    target_fold = RequestFold("targets", requests.targets, everything)
    return RequestSplit(target_fold, folds, part == 0, by_time=False, thins=thins)


def never_validating(requests: Requests, seed: int) -> np.ndarray:
    """Mark the logged requests that give no estimate, whatever the targets are."""
    marks = [_drawn(requests, by_user, seed)[1] > 0 for by_user in (False, True)]
    if requests.times is not None:
        marks.append(~_latest(requests.times[: requests.n_logged], max(_VALIDATION_SHARES)))
    return np.logical_and.reduce(marks)


def _latest(times: np.ndarray, share: float) -> np.ndarray:
    return times >= max(np.quantile(times, 1 - share), np.nextafter(times[0], np.inf))


def _drawn(requests: Requests, by_user: bool, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each logged request's lot for the sample, and its random fold."""
    random, units = np.random.default_rng([seed, 20]), np.arange(requests.n_logged)
    lots = random.random(len(units))
    if by_user:
        units = np.unique(requests.clusters(units), return_inverse=True)[1]
    return lots, random.permutation(units.max() + 1)[units] % _RANDOM_FOLDS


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
