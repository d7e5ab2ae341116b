"""The loss that the learned rankers share: a softmax over each query's candidates.

It makes exp(score) proportional to the chance of being an answer, which is what filters
multiply. It also allows an exact correction for sampled negatives and puts no limit on a list's
length; lambdarank does neither.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from algos.candidates import spans, starts_of
from algos.kernels import kernel
from blending.sampling import Sample


@dataclass(frozen=True)
class Softmax:
    """Query q owns rows indptr[q]:indptr[q + 1], at least one of which is an answer."""

    indptr: np.ndarray
    labels: np.ndarray
    offsets: np.ndarray  # added to the scores
    worth: np.ndarray  # per query

    @classmethod
    def of(cls, samples: Sequence[Sample], beside: np.ndarray | float = 0.0) -> "Softmax":
        """Join the samples' rows, for a model whose scores add to those of another `beside` it.

        A kept negative stands for 1 / chance of them.
        """
        lengths = np.concatenate([sample.table.candidates.lengths for sample in samples])
        labels = np.concatenate([sample.labels for sample in samples])
        chances = np.concatenate([sample.chances for sample in samples])
        offsets = (beside - np.where(labels, 0, np.log(chances))).astype(np.float32)
        indptr = starts_of(lengths[lengths > 0])
        worth = np.repeat([s.worth for s in samples], [s.n_queries for s in samples])
        # A query with n answers tells more than one with a single answer, but not n times more.
        worth = worth / worth.mean() * np.sqrt(np.add.reduceat(labels, indptr[:-1], dtype=np.int32))
        return cls(indptr, labels, offsets, worth.astype(np.float32))

    def __len__(self) -> int:
        return len(self.indptr) - 1

    def batch(self, queries: np.ndarray) -> tuple[np.ndarray, "Softmax"]:
        """Return some queries' rows, and the loss over those alone."""
        lengths = self.indptr[queries + 1] - self.indptr[queries]
        rows = spans(self.indptr[queries], lengths)
        return rows, Softmax(
            starts_of(lengths), self.labels[rows], self.offsets[rows], self.worth[queries]
        )

    def derivatives(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's gradient and curvature."""
        odds = np.add(scores, self.offsets, dtype=np.float32)
        np.exp(np.clip(odds, -60, 60, out=odds), out=odds)
        return _derivatives(self.indptr, self.labels, self.worth, odds)

    def value(self, scores: np.ndarray) -> np.ndarray:
        """Return each query's loss."""
        logits, starts = scores + self.offsets, self.indptr[:-1]
        answers = np.add.reduceat(self.labels.astype(np.float32), starts)
        of_answers = np.add.reduceat(logits * self.labels, starts) / answers
        return self.worth * (np.logaddexp.reduceat(logits, starts) - of_answers)


@kernel
def _derivatives(
    indptr: np.ndarray, labels: np.ndarray, worth: np.ndarray, odds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    gradients, curvatures = np.empty(len(odds), np.float32), odds
    for query in range(len(indptr) - 1):
        start, stop = np.uint64(indptr[query]), np.uint64(indptr[query + 1])
        total, answers = np.float32(0), np.float32(0)
        for entry in range(start, stop):
            total += odds[entry]
            answers += np.float32(labels[entry])
        weight = worth[query]
        for entry in range(start, stop):
            chance = odds[entry] / total
            gradients[entry] = weight * (chance - np.float32(labels[entry]) / answers)
            curvatures[entry] = weight * chance * (np.float32(1) - chance)
    return gradients, curvatures
