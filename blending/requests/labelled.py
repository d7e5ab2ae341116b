"""Logged requests with their features and labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from algos.data.candidates import Candidates
from blending.features.table import FeatureTable
from blending.rankers.sampling import TrainingRows
from submissions.evaluation.metrics import Metric
from submissions.evaluation.row_metrics import per_request


@dataclass(frozen=True)
class Labelled:
    """`ids` and `lengths`, of the histories, have a value for each request."""

    ids: np.ndarray
    lengths: np.ndarray
    table: FeatureTable
    labels: np.ndarray

    def __len__(self) -> int:
        return len(self.ids)

    @classmethod
    def stack(cls, parts: Sequence[Labelled]) -> Labelled:
        """Join one or more."""
        ids, lengths, labels = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("ids", "lengths", "labels")
        )
        return cls(ids, lengths, FeatureTable.stack([part.table for part in parts]), labels)

    @property
    def lists(self) -> Candidates:
        """What each request shows."""
        return self.table.candidates

    def where(self, wanted: np.ndarray) -> Labelled:
        """Keep the marked requests."""
        if wanted.all():
            return self
        rows = np.flatnonzero(self.lists.spread(wanted))
        kept = self.lists.take(rows)
        lists = Candidates(np.unique(kept.indptr), kept.items, kept.scores)
        table = FeatureTable(lists, self.table.features, self.table.values.take(rows, axis=1))
        return Labelled(self.ids[wanted], self.lengths[wanted], table, self.labels[rows])

    def thinned(self, negatives: int, random: np.random.Generator) -> Labelled:
        """Keep each request's chosen rows, and at most so many of the others.

        A softmax over a uniform sample of the others needs no correction (McFadden, 1978).
        """
        chosen = self.labels > 0
        lots = np.where(chosen, -1, random.random(len(chosen)))
        rows = np.flatnonzero(chosen | (self.lists.rescored(lots).ranks() < negatives))
        return replace(self, table=self.table.take(rows), labels=self.labels[rows])

    @cached_property
    def has_order(self) -> np.ndarray:
        """Mark the requests whose labels differ. With no choice, or all chosen, none is better."""
        return self.lists.reduce(np.maximum, self.labels) > self.lists.reduce(
            np.minimum, self.labels
        )

    def training_rows(self, answers: np.ndarray) -> TrainingRows:
        """Return the requests that have an order, given each row's gain or whether it is chosen."""
        own = self.where(self.has_order)
        answers = answers[self.lists.spread(self.has_order)]
        counts = own.lists.reduce(np.add, (answers > 0).astype(np.int64))
        return TrainingRows(own.table, answers, np.ones(len(answers), np.float32), counts)

    def outcomes(self, metric: Metric, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each request's numerator and denominator."""
        return per_request(metric, self.lists.indptr, scores, self.labels)
