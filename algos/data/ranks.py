"""Ranks of values that may be tied or unknown."""

import numpy as np


def ranked(values: np.ndarray) -> np.ndarray:
    """Return each value's rank among the known ones, keeping NaN; equal values share a rank."""
    known = np.sort(values[np.isfinite(values)])
    middle = (np.searchsorted(known, values) + np.searchsorted(known, values, "right")) / 2
    return np.where(np.isfinite(values), middle, np.nan)
