"""How a ranker did on the validation queries, and the estimate that follows."""

__lazy_modules__ = ["numpy"]

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, kw_only=True)
class ValidationQueries:
    """One value for each hold-out query."""

    users: np.ndarray
    holdouts: np.ndarray  # numbered from 0, the newest
    lengths: np.ndarray  # of the visible history
    as_targets: np.ndarray  # the length of the targets whom it stands for
    fitness: np.ndarray  # its weight among the queries of that length
    unreachable: np.ndarray  # the chance that a real answer is an item with no row left
    active_shares: np.ndarray  # of its hold-out's users, the share with an answer
    denominators: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Validation:
    """Each query's numerator of the metric, under several rankings."""

    queries: ValidationQueries
    numerators: np.ndarray  # under the ranker
    corrected: np.ndarray  # the same without the unobserved positives among the candidates
    ceilings: np.ndarray  # under a perfect ranking of the candidates
    fused: np.ndarray  # under plain rank fusion
    singles: dict[str, np.ndarray]  # under each listed signal alone
    lists: np.ndarray  # queries x k items under the ranker, padded with -1
    ranker_key: str = ""  # of the ranker that it speaks for; another key shows an edit by hand


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """What some targets are expected to score. Figures are None with nobody to validate on."""

    targets: int
    judged: int  # the number of validation queries
    estimate: float | None = None
    interval: tuple[float, float] | None = None  # 95%
    best_source: str | None = None
    best_source_score: float | None = None
    ceiling: float | None = None  # the score if every candidate were ranked perfectly
