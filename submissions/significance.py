"""95% intervals: for a mean over users' rows, and for the difference between two sets of users."""

import numpy as np
from scipy.special import ndtri, stdtrit

_UPPER = 0.975
# Fewer users than this may all agree by chance, so their own variance is not believed.
_FEW_USERS = 30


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
    return float(stdtrit(freedom, _UPPER) * np.sqrt(variance))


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
    margin = float(stdtrit(freedom, _UPPER) * np.sqrt(shares.sum()))
    return difference - margin, difference + margin


def _wilson(events: np.ndarray) -> tuple[float, float]:
    """Return how far Wilson's interval reaches below and above the share of ones."""
    share, pull = events.mean(), ndtri(_UPPER) ** 2 / len(events)
    centre = (share + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return share - centre + reach, centre + reach - share
