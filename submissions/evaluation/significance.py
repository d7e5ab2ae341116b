"""95% intervals: for a mean over users' rows, and for differences, paired or not."""

__lazy_modules__ = ["scipy.special"]

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from scipy.special import stdtrit

_UPPER = 0.975
# Fewer users than this may all agree by chance, so their own variance is not believed.
_FEW_USERS = 30
_DRAWS = 2_000
_FEW_KINDS = 200
_MAX_UNITS = 3_000


@dataclass(frozen=True)
class PairedTest:
    """Second minus first, its 95% interval, and the two-sided p-value of no difference."""

    difference: float
    interval: tuple[float, float]
    p_value: float


def paired_bootstrap(
    first: np.ndarray,
    second: np.ndarray,
    denominators: np.ndarray,
    *,
    weights: np.ndarray | None = None,
    clusters: np.ndarray | None = None,
    seed: int = 0,
    transform: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> PairedTest:
    """Compare two scores of the form transform(sum of numerators / sum of denominators).

    Every array has one value a row, and `weights` multiply all three. Rows of one cluster (a user)
    are drawn together. The order of rows makes no difference. With nothing counted, the
    difference is 0 and the p-value 1.
    """
    sums = np.array([first, second, denominators], float) * (1 if weights is None else weights)
    if clusters is not None:
        sums = _add_up(sums, np.unique(clusters, return_inverse=True)[1])
    sums = sums[:, sums[2] > 0]
    if not sums.size:
        return PairedTest(0.0, (0.0, 0.0), 1.0)
    n_differing = int(np.count_nonzero(sums[0] != sums[1]))
    sums = sums[:, np.lexsort(sums)]

    def difference(totals: np.ndarray) -> np.ndarray:
        return transform(totals[1] / totals[2]) - transform(totals[0] / totals[2])

    draws = difference(_resampled_totals(sums, np.random.default_rng(seed)))
    low, high = np.quantile(draws, [1 - _UPPER, _UPPER])
    beyond = min(np.count_nonzero(draws <= 0), np.count_nonzero(draws >= 0))
    # Resampling is too sure of a handful of users: all n fall one way with chance 2 / 2^n.
    p_value = max(2 * (int(beyond) + 1) / (_DRAWS + 1), 2 * 0.5**n_differing)
    return PairedTest(
        float(difference(sums.sum(axis=1))), (float(low), float(high)), min(p_value, 1.0)
    )


def _resampled_totals(sums: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return the totals of many draws of users, whose `sums` are sorted columns."""
    size = sums.shape[1]
    kinds = np.flatnonzero(np.diff(sums, prepend=np.nan).any(axis=0))
    if len(kinds) <= _FEW_KINDS:  # it is enough to draw how many of each kind there are
        counts = random.multinomial(size, np.diff(kinds, append=size) / size, _DRAWS)
        return np.array([(counts * row).sum(axis=1) for row in sums[:, kinds]])
    if size > _MAX_UNITS:
        # Random bundles of users are as independent as users, and their number bounds the work.
        sums, size = _add_up(sums, random.permutation(size) % _MAX_UNITS), _MAX_UNITS
    sums = np.ascontiguousarray(sums)
    picks = (random.integers(size, size=size) for _ in range(_DRAWS))
    return np.array([sums.take(pick, axis=1).sum(axis=1) for pick in picks]).T


def _add_up(sums: np.ndarray, unit: np.ndarray) -> np.ndarray:
    return np.array([np.bincount(unit, row) for row in sums])


def _student(freedom: float) -> float:
    return stdtrit(freedom, _UPPER)


def clustered_margin(
    values: np.ndarray, weights: np.ndarray, users: np.ndarray, n_new: float = np.inf
) -> float | None:
    """Return how far the weighted mean of `values` may lie from that of `n_new` further rows.

    One user's rows are not taken as independent. With fewer than two users there is no margin.
    """
    errors = values - np.average(values, weights=weights)
    by_user = np.bincount(np.unique(users, return_inverse=True)[1], weights * errors)
    if (freedom := len(by_user) - 1) < 1:
        return None
    variance = (by_user @ by_user) / weights.sum() ** 2 * (freedom + 1) / freedom
    variance += np.average(errors**2, weights=weights) / max(n_new, 1)
    return float(_student(freedom) * np.sqrt(variance))


def difference_interval(first: np.ndarray, second: np.ndarray) -> tuple[float, float] | None:
    """Return the interval of mean(first) - mean(second), for one value per independent user.

    Zeros and ones get Newcombe's (1998) score interval, which holds when an event is rare; other
    numbers get Welch's. None means too few values, or too little variation, to give one.
    """
    if min(len(first), len(second)) < 2:
        return None
    difference = float(first.mean() - second.mean())
    if np.isin(first, (0, 1)).all() and np.isin(second, (0, 1)).all():
        (first_down, first_up), (second_down, second_up) = _wilson(first), _wilson(second)
        down, up = np.hypot(first_down, second_up), np.hypot(first_up, second_down)
        return difference - float(down), difference + float(up)
    sizes = np.array([len(first), len(second)])
    variances = np.array([first.var(ddof=1), second.var(ddof=1)])
    pooled = np.average(variances, weights=sizes - 1)
    if np.ptp(first) == np.ptp(second) == 0:
        return (difference, difference) if sizes.min() >= _FEW_USERS else None
    shares = np.where(sizes < _FEW_USERS, np.maximum(variances, pooled), variances) / sizes
    freedom = 1 / np.sum((shares / shares.sum()) ** 2 / (sizes - 1))
    margin = float(_student(freedom) * np.sqrt(shares.sum()))
    return difference - margin, difference + margin


def _wilson(events: np.ndarray) -> tuple[float, float]:
    """Return how far Wilson's interval reaches below and above the share of ones."""
    share, pull = events.mean(), NormalDist().inv_cdf(_UPPER) ** 2 / len(events)
    centre = (share + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return share - centre + reach, centre + reach - share
