"""Keep how a run did on each hold-out query, and test the next run against it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa

from algos.data.arrays import array_digest, digest
from contest.loading.ids import fixed_hash
from contest.progress import Progress
from contest.results import Change
from contest.storage.holdout_records import HoldoutRecord, shared_queries
from contest.storage.workspace import Workspace, replacing
from submissions.evaluation.metrics import Metric
from submissions.evaluation.significance import paired_bootstrap
from submissions.tables.arrow import take

FORMAT_VERSION = 1
_LEVEL = 0.05
_KEPT_AS_THEY_ARE = ("numerators", "denominators", "weights", "users", "scale")


@dataclass(frozen=True, kw_only=True)
class Outcomes:
    """How a blend did on each validation query. For ratings, the numerators are squared errors."""

    metric: Metric
    numerators: np.ndarray
    denominators: np.ndarray
    weights: np.ndarray
    users: np.ndarray
    scale: float = 1.0  # from the weighted mean to the metric's unit
    scored: float  # how many targets the organiser is expected to score
    # A hash of what each asks, which no source, setting or numbering of ids changes. It is slow.
    questions: Callable[[], np.ndarray]
    # In a top-N contest: see `HoldoutRecord`.
    lists: Callable[[], dict[str, Any]] = dict

    @property
    def convention(self) -> str:
        """What is computed. Runs that differ in it cannot be compared."""
        return str(self.metric) if self.metric.is_rating else self.metric.convention()

    @property
    def variance(self) -> float:
        """The variance of the score, or of the squared error, that one target alone would give."""
        size = np.average(self.denominators, weights=self.weights)
        mean = np.average(self.numerators, weights=self.weights) / size
        errors = (self.numerators - mean * self.denominators) * self.scale / size
        return float(np.average(errors**2, weights=self.weights))

    @property
    def holdout(self) -> str:
        """A hash of the validation users."""
        return array_digest({"users": np.sort(self.users)})

    def record(self) -> HoldoutRecord:
        """Return what the history keeps."""
        return HoldoutRecord(
            convention=self.convention,
            questions=self.questions(),
            **{name: getattr(self, name) for name in _KEPT_AS_THEY_ARE},
            **self.lists(),
        )

    @property
    def key(self) -> str:
        """A hash that a repeated run shares."""
        parts = {name: getattr(self, name) for name in ("numerators", "weights", "users")}
        return digest(self.convention, array_digest(parts))


def id_hashes(ids: pa.Array, numbers: np.ndarray) -> np.ndarray:
    """Return the hash of the id that each number stands for."""
    distinct, places = np.unique(numbers, return_inverse=True)
    return fixed_hash(take(ids, distinct))[places]


@dataclass(frozen=True)
class PreviousRun:
    """The last full run and the last quick one are kept apart, as their hold-outs differ."""

    workspace: Workspace
    quick: bool

    def compare_and_replace(
        self, now: Outcomes, estimate: float, progress: Progress
    ) -> Change | None:
        """Compare with the last run of this kind, or else of the other; None if there is none."""
        own = self._path(self.quick)
        quick = self.quick if own.exists() else not self.quick
        path, change = self._path(quick), None
        before = _read(path)
        if before is None and path.exists():
            progress.note(
                f"{path} cannot be read by this release, so this run is not compared with the "
                "previous one. Delete it to start comparing again."
            )
            if path == own:
                return None
        repeated = before is not None and before["key"] == now.key
        questions = before["questions"] if before is not None and repeated else now.questions()
        if before is not None:
            change = _compare(before, now, questions, quick)
        with replacing(own) as temporary:
            np.savez(
                temporary,
                format_version=FORMAT_VERSION,
                key=now.key,
                metric=now.convention,
                estimate=estimate,
                questions=questions,
                numerators=now.numerators,
            )
        return change

    def _path(self, quick: bool) -> Path:
        return self.workspace.state / f"previous-{'quick-' * quick}run.npz"


def _read(path: Path) -> dict[str, np.ndarray] | None:
    names = ("key", "metric", "estimate", "questions", "numerators")
    try:
        with path.open("rb") as file, np.load(file) as stored:
            known = stored["format_version"] == FORMAT_VERSION
            return {name: stored[name] for name in names} if known else None
    except (OSError, ValueError, EOFError, KeyError, BadZipFile):
        return None


def paired(before: Outcomes, estimate: float, now: Outcomes) -> Change:
    """Test one blend against another of the same run, which has this estimate."""
    record = {"metric": before.convention, "estimate": estimate, "numerators": before.numerators}
    return _compare(record | {"questions": before.questions()}, now, now.questions(), quick=False)


def _compare(before: dict[str, Any], now: Outcomes, questions: np.ndarray, quick: bool) -> Change:
    if before["metric"] != now.convention:
        return Change(verdict="other metric", quick=quick)
    estimate = float(before["estimate"])
    if (shared := shared_queries([before["questions"], questions])) is None:
        return Change(verdict="other hold-out", quick=quick, estimate=estimate)
    then, own = shared
    first, second = before["numerators"][then], now.numerators[own]
    if np.array_equal(first, second):
        return Change(
            verdict="same",
            quick=quick,
            estimate=estimate,
            paired=len(own),
            difference=0.0,
            interval=(0.0, 0.0),
            p_value=1.0,
        )
    test = paired_bootstrap(
        first,
        second,
        now.denominators[own],
        weights=now.weights[own],
        clusters=now.users[own],
        transform=lambda mean: now.metric.of_mean(mean) * now.scale,
    )
    improved = now.metric.sign * test.difference > 0
    return Change(
        verdict="noise" if test.p_value >= _LEVEL else "better" if improved else "worse",
        quick=quick,
        estimate=estimate,
        paired=len(own),
        difference=test.difference,
        interval=test.interval,
        p_value=test.p_value,
    )
