"""Learn the strengths of filters and diversity, on users that the ranker has not seen."""

from collections.abc import Callable, Mapping, Sequence
from statistics import NormalDist

import numpy as np

_LEVELS = (1.0, 0.85, 0.7, 0.5, 0.2)
# A strength changes only for a gain of this many standard errors, since many are tried.
_CONVINCING = 2.5
_CHANCE_OF_ANY = 0.06

# From strengths to each validation query's part of the score.
Gains = Callable[[Mapping[str, float]], np.ndarray]


def is_convincing(differences: np.ndarray, standard_errors: float = _CONVINCING) -> bool:
    """Whether paired differences add up to more than noise would."""
    return bool(differences.sum() > standard_errors * np.sqrt((differences**2).sum()))


def learn_strengths(
    gains: Gains, names: Sequence[str], start: Mapping[str, float], queries: np.ndarray
) -> dict[str, float]:
    """Try each named strength at each level in turn, looking only at the masked `queries`."""
    strengths = {name: start.get(name, 1.0) for name in names}
    # With more steps than usual, some would pass by luck, so the bar rises (Bonferroni).
    bar = max(_CONVINCING, NormalDist().inv_cdf(1 - _CHANCE_OF_ANY / max(len(names), 1)))
    for name in names:
        current = gains(strengths)[queries]
        changes = {level: gains(strengths | {name: level})[queries] - current for level in _LEVELS}
        level = max(changes, key=lambda level: changes[level].sum())
        if is_convincing(changes[level], bar):
            strengths[name] = level
    return strengths
