"""Declared features, and the table of their values for some candidates."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from algos.data.candidates import Candidates

# Stands in for NaN. It is below every real value, so a tree can split the unknown off.
UNKNOWN = np.float32(-1e30)


class Feature(NamedTuple):
    """`name` is for people and exports. Code reads the other fields."""

    name: str
    # A share is a signal's score as a share of the list's best; "signal" is any other view of it.
    kind: Literal[
        "fusion", "signal", "share", "item", "filter", "user", "tags", "repeat", "vote", "request"
    ]
    subject: str = ""  # the signal, the filter, or what is measured
    source: str = ""  # the source that computes it
    column: str = ""  # the column of side information that it reads


Columns = Iterator[tuple[Feature, np.ndarray]]
Named = Iterator[tuple[str, np.ndarray]]


@dataclass(frozen=True)
class FeatureTable:
    """Candidates, scored by rank fusion, and their values as features x entries."""

    candidates: Candidates
    features: tuple[Feature, ...]
    values: np.ndarray

    @classmethod
    def of(
        cls, candidates: Candidates, columns: Iterable[tuple[Feature, np.ndarray]]
    ) -> FeatureTable:
        """Gather columns in which NaN is unknown."""
        gathered = dict(columns)
        values = np.empty((len(gathered), len(candidates.items)), np.float32)
        features = tuple(gathered)
        for row, feature in zip(values, features, strict=True):
            np.fmax(gathered.pop(feature), UNKNOWN, out=row, casting="unsafe")
        return cls(candidates, features, values)

    @classmethod
    def stack(cls, parts: Sequence[FeatureTable]) -> FeatureTable:
        """Join one or more blocks of queries."""
        values = np.concatenate([part.values for part in parts], axis=1)
        return cls(Candidates.stack([part.candidates for part in parts]), parts[0].features, values)

    def rows_of(self, features: Sequence[Feature]) -> np.ndarray:
        """Return where these features are."""
        places = {feature: place for place, feature in enumerate(self.features)}
        return np.array([places[feature] for feature in features], np.int64)

    def rows_by_subject(self, kind: str) -> dict[str, int]:
        """Return where each feature of one kind is, such as each signal's share."""
        return {each.subject: row for row, each in enumerate(self.features) if each.kind == kind}

    def where(self, wanted: Callable[[Feature], bool]) -> FeatureTable:
        """Keep the features that pass a test."""
        return self.narrowed(self.rows_of(list(filter(wanted, self.features))))

    def narrowed(self, rows: np.ndarray) -> FeatureTable:
        """Keep the features at these positions."""
        kept = tuple(self.features[row] for row in rows)
        return FeatureTable(self.candidates, kept, self.values[rows])

    def of_queries(self, run: slice) -> FeatureTable:
        """Keep the queries from `run.start` up to `run.stop`."""
        starts = self.candidates.indptr
        values = np.ascontiguousarray(self.values[:, starts[run.start] : starts[run.stop]])
        return FeatureTable(self.candidates.of_queries(run), self.features, values)

    def take(self, entries: np.ndarray) -> FeatureTable:
        """Keep the entries at these positions, which must be grouped by query."""
        values = self.values.take(entries, axis=1)
        return FeatureTable(self.candidates.take(entries), self.features, values)
