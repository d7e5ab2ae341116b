"""What a filter is: a rule that marks unlikely candidates, whose scores are then multiplied."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from algos.data.candidates import Candidates
from algos.data.dataset import Dataset
from algos.data.histories import Histories


@dataclass(frozen=True, kw_only=True)
class Filter:
    """`marks` takes candidates, their histories and each item's count, and returns a mask."""

    name: str
    strength: float  # the factor to use where none has been learned; 1 is off
    marks: Callable[[Candidates, Histories, np.ndarray], np.ndarray]
    missing: Callable[[Dataset], str | None] = lambda dataset: None

    def apply(self, candidates: Candidates, histories: Histories, counts: np.ndarray) -> Candidates:
        """Return the same lists with the marked scores lowered. Scores must not be negative."""
        return lowered(candidates, self.marks(candidates, histories, counts), self.strength)


def lowered(candidates: Candidates, marked: np.ndarray, strength: float) -> Candidates:
    """Multiply the marked scores by `strength`."""
    return candidates.rescored(candidates.scores * np.where(marked, np.float32(strength), 1))


def history_extreme(histories: Histories, values: np.ndarray, extreme: np.ufunc) -> np.ndarray:
    """Return np.fmax or np.fmin of an item value over each history; NaN where none is known."""
    seen = Candidates.from_sparse(histories.seen)
    return seen.reduce(extreme, values[seen.items], np.nan)
