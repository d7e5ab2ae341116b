"""Ranks of values that may be tied or unknown."""

import numpy as np


def ranks_among(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Count the `others` below each value, and half of those that equal it."""
    others = np.sort(others)
    return (np.searchsorted(others, values) + np.searchsorted(others, values, "right")) / 2


def ranked(values: np.ndarray) -> np.ndarray:
    """Return each value's rank among the known ones, keeping NaN; equal values share a rank."""
    known = np.isfinite(values)
    return np.where(known, ranks_among(values, values[known]), np.nan)
