"""Make a sample of users resemble the targets in the length of their histories."""

import numpy as np

# Exact for short histories, then ever wider.
_EDGES = np.unique([5, *np.round(1.35 ** np.arange(30))])
_PRIOR_USERS = 20


def length_buckets(lengths: np.ndarray) -> np.ndarray:
    """Number lengths so that similar ones share a number."""
    return np.searchsorted(_EDGES, lengths, side="right")


def rates_by_length(lengths: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """Return the share that is marked for each of `length_buckets`, shrunk to the share of all."""
    bucket, size = length_buckets(lengths), len(_EDGES) + 1
    usual = (marked.sum() + 1) / (len(marked) + 1)
    return (np.bincount(bucket, marked, size) + _PRIOR_USERS * usual) / (
        np.bincount(bucket, minlength=size) + _PRIOR_USERS
    )


def matching_weights(
    lengths: np.ndarray,
    target_lengths: np.ndarray,
    prior: np.ndarray | None = None,
    target_weights: np.ndarray | None = None,
) -> np.ndarray:
    """Return weights with a mean of 1 under which `lengths` are distributed like the targets'.

    Targets of a length that the sample lacks are matched with the nearest length that it has.
    Within one length, the weights are in proportion to `prior`.
    """
    present, bucket = np.unique(length_buckets(lengths), return_inverse=True)
    prior = np.ones(len(lengths)) if prior is None else prior
    if not len(present) or not len(target_lengths):
        return prior
    nearest = np.searchsorted((present[1:] + present[:-1]) / 2, length_buckets(target_lengths))
    shares = np.bincount(nearest, target_weights, len(present))
    shares = shares / shares.sum()
    return prior * (shares * len(lengths) / np.bincount(bucket, prior))[bucket]


def answer_chances(lengths: np.ndarray, targets: np.ndarray, share: float) -> np.ndarray:
    """Return each target's chance of an answer, where a `share` of everyone's rows was hidden.

    Short histories often lost nothing. If they are rarer among the targets too, the organiser
    has already left such users out.
    """
    chances, bucket = 1 - (1 - share) ** (lengths + 1), length_buckets(lengths)
    is_target = np.isin(np.arange(len(lengths)), targets)
    asked = np.bincount(bucket, is_target) / np.maximum(np.bincount(bucket), 1)
    usual = np.average(is_target, weights=chances**8 + 1e-12)  # among those sure of an answer
    own = np.minimum(chances[targets] * usual / asked[bucket[targets]], 1)
    return np.where(lengths[targets] == 0, 1, own)


def weighted_sample(weights: np.ndarray, size: int, random: np.random.Generator) -> np.ndarray:
    """Return at most `size` ascending positions, drawn by weight without replacement."""
    possible = np.flatnonzero(weights > 0)
    finish = random.exponential(size=len(possible)) / weights[possible]
    return np.sort(possible[np.argsort(finish)[:size]])
