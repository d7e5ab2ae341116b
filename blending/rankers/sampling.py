"""Training rows: a block's labelled candidates, thinned to those that teach a ranker most."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from algos.data.candidates import Candidates
from algos.data.matrices import row_lengths
from blending.features.table import FeatureTable
from blending.retrieval.block import Block, with_a_positive

# The best-fused candidates are the hard negatives, so the chance to stay falls with the rank.
_ALWAYS_KEPT = 9
_HARD_NEGATIVES = 8


def _drawn(
    candidates: Candidates, labels: np.ndarray, random: np.random.Generator | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the entries to keep, and their chances."""
    found = candidates.spread(candidates.reduce(np.add, labels.astype(np.float32)))
    chances, kept = np.ones(len(labels)), found > 0
    if random is not None:
        chances = np.minimum(_ALWAYS_KEPT * np.sqrt(found) / (candidates.places + 1), 1)
        kept &= labels | (random.random(len(labels)) < chances)
    return np.flatnonzero(kept), chances[kept].astype(np.float32)


@dataclass(frozen=True)
class TrainingRows:
    """Only queries with an answer among their candidates have entries."""

    table: FeatureTable
    labels: np.ndarray  # bool per entry
    chances: np.ndarray  # per entry: how likely a negative in its place was to be kept
    n_answers: np.ndarray  # per query, among the candidates or not
    sample_weight: float = 1.0  # what each of its queries counts for

    @classmethod
    def of(
        cls,
        table: FeatureTable,
        labels: np.ndarray,
        n_answers: np.ndarray,
        random: np.random.Generator | None,
    ) -> TrainingRows:
        """Keep every answer and a draw of the negatives, or all of them without `random`."""
        entries, chances = _drawn(table.candidates, labels, random)
        return cls(table.take(entries), labels[entries], chances, n_answers)

    @classmethod
    def of_block(
        cls, block: Block, candidates: Candidates, random: np.random.Generator
    ) -> TrainingRows:
        """Like `of` on the candidates' table, but describes only the rows that are kept."""
        answers = block.answers
        candidates = with_a_positive(candidates, answers)
        labels = candidates.among(answers)
        entries, chances = _drawn(candidates, labels, random)
        return cls(block.table(candidates, entries), labels[entries], chances, row_lengths(answers))

    def of_queries(self, run: slice) -> TrainingRows:
        """Keep the queries from `run.start` up to `run.stop`."""
        starts = self.table.candidates.indptr
        entries = slice(starts[run.start], starts[run.stop])
        parts = (self.labels[entries], self.chances[entries], self.n_answers[run])
        return TrainingRows(self.table.of_queries(run), *parts, self.sample_weight)

    def hard_negatives(
        self, scores: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw negatives again, by a model's scores: those that it rules out teach nothing more.

        Return the entries that stay, and their chances in all.
        """
        lists = self.table.candidates
        odds = np.exp(scores - lists.spread(lists.reduce(np.maximum, scores))) / self.chances
        found = lists.reduce(np.add, self.labels.astype(np.float32))
        per_odds = _HARD_NEGATIVES * np.sqrt(found) / lists.reduce(np.add, odds, 1)
        chances = np.minimum(odds * lists.spread(per_odds), 1)
        entries = np.flatnonzero(self.labels | (random.random(len(odds)) < chances))
        return entries, np.maximum(self.chances * chances, 1e-6)[entries]

    @property
    def n_queries(self) -> int:
        """How many queries have entries."""
        return int(np.count_nonzero(self.table.candidates.lengths))
