"""Find the users who could be targets, where those are one market or segment among several."""

import numpy as np
from scipy.sparse import csr_array

from algos.data.matrices import column_lengths, row_lengths, row_numbers
from algos.data.ranks import ranks_among
from algos.splits.matching import length_buckets, matching_weights

_FEWEST = 100
_DISTINCT = 0.7  # the area under the ROC curve from which the targets count as a kind of their own
_PRIOR_USERS = 5
_BINS = 30
_TYPICAL = 0.25  # users as like the targets as this quantile of them, or more, are all kept


def chances_of_being_kept(seen: csr_array, targets: np.ndarray) -> np.ndarray | None:
    """Return for each user a chance that makes the survivors resemble the targets in their items.

    None where the targets' items do not set them apart from other users of their length.
    """
    lengths = row_lengths(seen)
    is_target = np.isin(np.arange(len(lengths)), targets) & (lengths > 0)
    is_other = ~is_target & (lengths > 0)
    if min(is_target.sum(), is_other.sum()) < _FEWEST:
        return None
    weights = np.zeros(len(lengths))
    weights[is_other] = matching_weights(lengths[is_other], lengths[is_target])
    likeness = _likeness(seen, is_target)
    if _area_under_curve(likeness, is_target, weights) < _DISTINCT:
        return None
    edges = np.unique(np.quantile(likeness[lengths > 0], np.linspace(0, 1, _BINS)))
    bins = np.searchsorted(edges, likeness)
    shares = np.bincount(bins, is_target) / np.maximum(np.bincount(bins, lengths > 0), 1)
    typical = np.quantile(shares[bins[is_target]], _TYPICAL)
    return np.where(is_target, 1, np.minimum(shares[bins] / typical, 1))


def _likeness(seen: csr_array, is_target: np.ndarray) -> np.ndarray:
    """Average over a user's items how many more of their other users are targets than expected."""
    lengths, user, item = row_lengths(seen), row_numbers(seen), seen.indices
    bucket = length_buckets(lengths)
    expected = np.bincount(bucket, is_target) / np.maximum(np.bincount(bucket), 1)
    excess = is_target - expected[bucket]
    of_others = np.bincount(item, excess[user], seen.shape[1])[item] - excess[user]
    shares = of_others / (column_lengths(seen)[item] - 1 + _PRIOR_USERS)
    return np.bincount(user, shares, len(lengths)) / np.maximum(lengths, 1)


def _area_under_curve(scores: np.ndarray, is_target: np.ndarray, weights: np.ndarray) -> float:
    """Return the chance that a target outscores another user, who is drawn by `weights`."""
    below = ranks_among(scores, scores[is_target])
    return 1 - float(np.average(below, weights=weights)) / int(is_target.sum())
