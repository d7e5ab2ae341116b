"""Training rows: a block's labelled candidates, thinned to those that teach a ranker most."""

from dataclasses import dataclass

import numpy as np

from blending.table import Table

# The best-fused candidates are the hard negatives, so the chance to stay falls with the rank.
_ALWAYS_KEPT = 9
_CONTENDERS = 8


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

    def contenders(
        self, scores: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw negatives again, by a model's scores: those that it rules out teach nothing more.

        Return the entries that stay, and their chances in all.
        """
        lists = self.table.candidates
        odds = np.exp(scores - lists.spread(lists.reduce(np.maximum, scores))) / self.chances
        found = lists.reduce(np.add, self.labels.astype(np.float32))
        per_odds = _CONTENDERS * np.sqrt(found) / lists.reduce(np.add, odds, 1)
        chances = np.minimum(odds * lists.spread(per_odds), 1)
        entries = np.flatnonzero(self.labels | (random.random(len(odds)) < chances))
        return entries, np.maximum(self.chances * chances, 1e-6)[entries]

    @property
    def n_queries(self) -> int:
        """How many queries have entries."""
        return int(np.count_nonzero(self.table.candidates.lengths))
