"""Training rows: a block's labelled candidates, thinned to those that teach a ranker most."""

from dataclasses import dataclass

import numpy as np

from blending.table import Table

# The best-fused candidates are the hard negatives, so the chance to stay falls with the rank.
_ALWAYS_KEPT = 9


@dataclass(frozen=True)
class Sample:
    """Only queries with an answer among their candidates have entries."""

    table: Table
    labels: np.ndarray  # bool per entry
    chances: np.ndarray  # per entry: how likely a negative in its place was to be kept
    n_answers: np.ndarray  # per query, among the candidates or not
    worth: float = 1.0  # what each of its queries counts for

    @classmethod
    def of(
        cls,
        table: Table,
        labels: np.ndarray,
        n_answers: np.ndarray,
        random: np.random.Generator | None,
    ) -> "Sample":
        """Keep every answer and a draw of the negatives, or all of them without `random`."""
        candidates = table.candidates
        found = candidates.spread(candidates.reduce(np.add, labels.astype(np.int32)))
        chances, kept = np.ones(len(labels), np.float32), found > 0
        if random is not None:
            chances = np.minimum(_ALWAYS_KEPT * np.sqrt(found) / (candidates.places + 1), 1)
            kept &= labels | (random.random(len(labels)) < chances)
        entries = np.flatnonzero(kept)
        return cls(table.take(entries), labels[entries], chances[entries], n_answers)

    @property
    def n_queries(self) -> int:
        """How many queries have entries."""
        return int(np.count_nonzero(self.table.candidates.lengths))
