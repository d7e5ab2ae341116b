"""Past submissions, one's own or a teammate's, and how to test them on their hold-outs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from contest.errors import ContestError
from contest.evaluation.compare import Comparison, compare_files
from contest.evaluation.inputs import ListInputs, choose_metric
from contest.progress import Progress
from contest.storage.history import Entry, History, unpacked
from contest.storage.holdout_records import HoldoutRecord, shared_queries
from contest.storage.workspace import Workspace
from submissions.evaluation.metrics import Metric
from submissions.evaluation.significance import paired_bootstrap


@dataclass(frozen=True)
class PastEntry:
    """An entry of some history, and what the user called it."""

    label: Path
    history: History
    entry: Entry

    @classmethod
    def named(cls, name: Path, workspace: Workspace) -> PastEntry | None:
        """Take an id in this history, or an `--out` folder for its submission; None for a file."""
        if name.is_dir():
            history = History(Workspace(name))
            if (entry := history.current()) is None:
                raise ContestError(
                    f"{name}: holds no submission from `contest blend`. Give a file, an id, or a "
                    "whole --out folder with its hidden .contest folder."
                )
            return cls(name, history, entry)
        if str(name).isdecimal() and not name.exists():
            return cls(name, History(workspace), History(workspace).entry(int(str(name))))
        return None

    @cached_property
    def record(self) -> HoldoutRecord:
        """Return how it did on the hold-outs."""
        if not (path := self.history.holdout_path(self.entry)).exists():
            raise ContestError(
                f"{self.label}: has no hold-out results, as only `contest blend` without feedback "
                "keeps them. Run that blend again, or give --key."
            )
        return HoldoutRecord.load(path)


@contextmanager
def as_files(names: Sequence[Path], workspace: Workspace) -> Iterator[list[Path]]:
    """Yield each file as it is, and a temporary copy of each entry."""
    with ExitStack() as stack:

        def file_of(name: Path) -> Path:
            if (past := PastEntry.named(name, workspace)) is None:
                return name
            return stack.enter_context(unpacked(past.history, past.entry, workspace))

        yield list(map(file_of, names))


def all_entries(names: Sequence[Path], workspace: Workspace) -> list[PastEntry] | None:
    """Return the entries, unless one of the names is a plain file."""
    found = [each for name in names if (each := PastEntry.named(name, workspace))]
    return found if len(found) == len(names) else None


def on_shared_queries(entries: Sequence[PastEntry]) -> tuple[list[HoldoutRecord], list[np.ndarray]]:
    """Return the entries' records, and where each has the queries that all were judged on."""
    records, labels = (
        [each.record for each in entries],
        " and ".join(str(e.label) for e in entries),
    )
    if len({each.convention for each in records}) > 1:
        raise ContestError(f"{labels} were scored by different metrics. Give --key.")
    if (rows := shared_queries([each.questions for each in records])) is None:
        raise ContestError(
            f"{labels} were validated on different hold-outs. Blend with the same data, [holdout], "
            "--seed and --quick, or give --key."
        )
    return records, rows


def compare(
    names: Sequence[Path],
    key: Path | None,
    inputs: ListInputs,
    progress: Progress,
    seed: int,
    *,
    metric: str | None = None,
    threshold: float | None = None,
    cost: float = 1.0,
    **conventions: str | None,
) -> Comparison:
    """Compare two files or entries on a key or, with none, two entries on their hold-outs."""
    if key is None:
        if metric or any(conventions.values()):
            raise ContestError("Hold-outs are scored by the blend's own metric. Give --key.")
        return _compare_entries(names, inputs.workspace, seed)
    measure = choose_metric(metric, inputs.config, key, **conventions)
    with as_files(names, inputs.workspace) as (one, other):
        return compare_files(one, other, key, measure, inputs, progress, seed, threshold, cost)


def _compare_entries(names: Sequence[Path], workspace: Workspace, seed: int) -> Comparison:
    """The figures are in the unit of the second's estimate."""
    if (entries := all_entries(names, workspace)) is None:
        raise ContestError("Give --key to compare files. Ids of the history need none.")
    (one, other), (then, now) = on_shared_queries(entries)
    return tested(
        Metric.parse(entries[1].entry.metric),
        one.numerators[then],
        other.numerators[now],
        other,
        now,
        seed,
    )


def tested(
    metric: Metric,
    first: np.ndarray,
    second: np.ndarray,
    record: HoldoutRecord,
    rows: np.ndarray,
    seed: int,
) -> Comparison:
    """Test two sets of numerators for some of a record's queries."""
    weights, sizes, users = record.weights[rows], record.denominators[rows], record.users[rows]

    def score(mean: np.ndarray) -> np.ndarray:
        return metric.of_mean(mean) * record.scale

    test = paired_bootstrap(
        first, second, sizes, weights=weights, clusters=users, seed=seed, transform=score
    )
    gains = metric.sign * np.sign(np.bincount(users, weights * (second - first)))[np.unique(users)]
    better = "second" if metric.sign * test.difference > 0 else "first"
    return Comparison(
        metric=str(metric),
        users=len(gains),
        first=float(score(weights @ first / (weights @ sizes))),
        second=float(score(weights @ second / (weights @ sizes))),
        difference=test.difference,
        interval=test.interval,
        p_value=test.p_value,
        wins=int((gains > 0).sum()),
        losses=int((gains < 0).sum()),
        ties=int((gains == 0).sum()),
        better=better if test.p_value < 0.05 else None,
        groups={},
    )
