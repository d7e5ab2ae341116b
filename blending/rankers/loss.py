"""The loss that the learned rankers share: a softmax over each query's candidates.

It makes exp(score) proportional to the chance of being an answer, which is what filters
multiply. It also allows an exact correction for sampled negatives and puts no limit on a list's
length; lambdarank does neither.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from algos.data.candidates import starts_of
from algos.kernels import vector_kernel
from blending.rankers.sampling import TrainingRows

Parts = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Softmax:
    """Query q owns rows indptr[q]:indptr[q + 1], at least one of which is an answer."""

    indptr: np.ndarray
    labels: np.ndarray  # true or false, or gains
    offsets: np.ndarray  # added to the scores
    sample_weight: np.ndarray  # per query

    @classmethod
    def of(cls, samples: Sequence[TrainingRows], init_scores: np.ndarray | float = 0.0) -> Softmax:
        """Join the samples' rows, for a model whose scores add to `init_scores`.

        A kept negative stands for 1 / chance of them.
        """
        lengths = np.concatenate([sample.table.candidates.lengths for sample in samples])
        labels = np.concatenate([sample.labels for sample in samples])
        chances = np.concatenate([sample.chances for sample in samples])
        offsets = (init_scores - np.where(labels, 0, np.log(chances))).astype(np.float32)
        indptr = starts_of(lengths[lengths > 0])
        sample_weight = np.repeat(
            [s.sample_weight for s in samples], [s.n_queries for s in samples]
        )
        # A query with n answers tells more than one with a single answer, but not n times more.
        sample_weight = (
            sample_weight
            / sample_weight.mean()
            * np.sqrt(np.add.reduceat(labels, indptr[:-1], dtype=float))
        )
        return cls(indptr, labels, offsets, sample_weight.astype(np.float32))

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @property
    def arrays(self) -> Parts:
        """The loss in the form that kernels take."""
        return self.indptr, self.labels, self.offsets, self.sample_weight

    def derivatives(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's gradient and curvature."""
        gradients, curvatures = scores.astype(np.float32), np.empty(len(scores), np.float32)
        differentiate(self.arrays, np.arange(len(self)), gradients, curvatures)
        return gradients, curvatures

    def value(self, scores: np.ndarray) -> np.ndarray:
        """Return each query's loss."""
        logits, starts = scores + self.offsets, self.indptr[:-1]
        answers = np.add.reduceat(self.labels.astype(np.float32), starts)
        of_answers = np.add.reduceat(logits * self.labels, starts) / answers
        return self.sample_weight * (np.logaddexp.reduceat(logits, starts) - of_answers)


@vector_kernel
def _exp(value: np.float32) -> np.float32:
    """Within 3e-6 of the real one between -60 and 60, and made of vector instructions."""
    power = min(max(value, np.float32(-60)), np.float32(60)) * np.float32(1.442695041)
    whole = np.floor(power + np.float32(0.5))
    rest, series = (power - whole) * np.float32(0.693147181), np.float32(1 / 720)
    for factor in (1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        series = series * rest + np.float32(factor)
    return series * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@vector_kernel
def differentiate(
    loss: Parts, queries: np.ndarray, values: np.ndarray, curvatures: np.ndarray
) -> None:
    """Replace the scores of some queries' rows, laid end to end in `values`, by their gradients."""
    indptr, labels, offsets, sample_weight = loss
    own = np.uint64(0)
    for query in queries:
        start, length = np.uint64(indptr[query]), np.uint64(indptr[query + 1] - indptr[query])
        total, answers = np.float32(0), np.float32(0)
        for entry in range(length):
            values[own + entry] = _exp(values[own + entry] + offsets[start + entry])
            total += values[own + entry]
            answers += np.float32(labels[start + entry])
        weight = sample_weight[query]
        for entry in range(length):
            chance = values[own + entry] / total
            values[own + entry] = weight * (chance - np.float32(labels[start + entry]) / answers)
            curvatures[own + entry] = weight * chance * (np.float32(1) - chance)
        own += length
