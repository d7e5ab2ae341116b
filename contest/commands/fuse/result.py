"""What `fuse` reports."""

from __future__ import annotations

__lazy_modules__ = ["pandas"]

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd

from blending.ensemble.votes import MemberWeights
from contest.evaluation.compare import difference
from contest.progress import Progress
from contest.tabular import Tabular, frame_of
from submissions.evaluation.metrics import Metric

_NEAR_COPY = 0.5


@dataclass(frozen=True, kw_only=True)
class EntryResult:
    """One input. Its weight is the one that it has without a key."""

    file: Path
    weight: float
    near_copies: list[Path]
    score: float | None  # on the key


@dataclass(frozen=True, kw_only=True)
class KeyValidation:
    """Scores on the key's or the hold-outs' users, by models that never saw their answers."""

    judged: int
    estimate: float
    interval: tuple[float, float]
    best_entry: Path
    best_entry_score: float
    best_entry_interval: tuple[float, float]
    gain: float  # the estimate minus the best entry's score
    gain_interval: tuple[float, float]
    p_value: float


@dataclass(frozen=True, kw_only=True)
class FuseResult(Tabular):
    """`method` is "vote" or "mean" where nothing was learned, and else "learned" or "hold-outs"."""

    output: Path
    metric: str
    method: str
    rows: int
    entries: list[EntryResult]
    validation: KeyValidation | None

    def frame(self) -> pd.DataFrame:
        """Return a row for each input, then the fused file's with any estimate."""
        estimate = self.validation.estimate if self.validation else None
        fused = EntryResult(file=self.output, weight=np.nan, near_copies=[], score=estimate)
        return frame_of([*self.entries, fused], "file").astype({"score": float})

    def relabelled(self, names: Mapping[Path, Path]) -> FuseResult:
        """Call each file what the user called it."""
        entries = [
            replace(each, file=names[each.file], near_copies=[names[p] for p in each.near_copies])
            for each in self.entries
        ]
        judged = self.validation
        judged = judged and replace(judged, best_entry=names[judged.best_entry])
        return replace(self, entries=entries, validation=judged)


def validate(
    metric: Metric, paths: Sequence[Path], sums: np.ndarray, seed: int, progress: Progress
) -> tuple[KeyValidation, list[float]]:
    """Judge the fusion, and return each entry's score too.

    `sums` has a column per user: each entry's numerator, the fusion's, and the denominator.
    """
    *own, fused, denominators = sums
    alone = [
        difference(metric, np.array([0 * fused, each, denominators]), seed) for each in sums[:-1]
    ]
    best = int(np.argmax([metric.sign * each.second for each in alone[:-1]]))
    gain = difference(metric, np.array([own[best], fused, denominators]), seed)
    if metric.sign * gain.difference < 0:
        progress.note(f"On the key, {paths[best]} alone does better than the fusion.")
    validation = KeyValidation(
        judged=gain.users,
        estimate=gain.second,
        interval=alone[-1].interval,
        best_entry=paths[best],
        best_entry_score=gain.first,
        best_entry_interval=alone[best].interval,
        gain=gain.difference,
        gain_interval=gain.interval,
        p_value=gain.p_value,
    )
    return validation, [each.second for each in alone[:-1]]


def entry_results(
    paths: Sequence[Path], standing: MemberWeights, scores: Sequence[float] | None
) -> list[EntryResult]:
    """Describe each input."""
    copies = (standing.likeness > _NEAR_COPY) & ~np.eye(len(paths), dtype=bool)
    return [
        EntryResult(
            file=path,
            weight=float(standing.weights[number]),
            near_copies=list(compress(paths, copies[number])),
            score=None if scores is None else scores[number],
        )
        for number, path in enumerate(paths)
    ]
