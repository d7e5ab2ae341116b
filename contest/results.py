"""What the commands' library functions return, for any kind of contest."""

from __future__ import annotations

__lazy_modules__ = ["pandas"]

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Literal

import pandas as pd

from blending.validation.result import Estimate
from contest.tabular import Tabular, frame_of


@dataclass(frozen=True, kw_only=True)
class SourceResult:
    """One source on a hold-out. Figures are None where the data gives no hold-out."""

    name: str
    score: float | None  # in the metric's unit over all targets, as an estimate is
    recall: float | None = None  # the share of the answers in its candidate lists
    added_recall: float | None = None  # the share that no other row's lists hold
    seconds: float
    file: Path | None


@dataclass(frozen=True, kw_only=True)
class SourcesResult(Tabular):
    """The outcome of `run-all` or `run`."""

    metric: str
    sources: list[SourceResult]
    skipped: dict[str, str]  # why each was

    def frame(self) -> pd.DataFrame:
        """Return a row for each source, by name."""
        frame = frame_of(self.sources, "name")
        return frame.astype(dict.fromkeys(("score", "recall", "added_recall"), float))


@dataclass(frozen=True, kw_only=True)
class GroupResult(Estimate):
    """One user group's estimate and blend."""

    method: str
    weights: dict[str, float] = field(default_factory=dict)
    strengths: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Change:
    """This run against the previous one. Figures are None where the two cannot be compared."""

    verdict: Literal["better", "worse", "noise", "same", "other hold-out", "other metric"]
    quick: bool  # whether the previous run was
    estimate: float | None = None  # the previous run's
    paired: int = 0  # the hold-out queries that both were judged on
    difference: float | None = None  # this run minus that one, in the metric's unit
    interval: tuple[float, float] | None = None  # 95%
    p_value: float | None = None


@dataclass(frozen=True)
class Share:
    """A submission's part in the mix that leaderboard scores led to."""

    entry: int | None  # its id in the history; None is this run's blend
    estimate: float
    leaderboard: float | None = None
    weight: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Shifted:
    """The estimate, moved by how far the leaderboard has been from past estimates."""

    estimate: float
    gap: float  # leaderboard minus estimate, on average
    scores: int  # how many submissions that rests on


@dataclass(frozen=True, kw_only=True)
class BlendResult(Estimate, Tabular):
    """The outcome of `blend`, with the estimate over all targets."""

    metric: str
    groups: dict[str, GroupResult]
    holdouts: list[float] = field(default_factory=list)  # each one's own estimate, newest first
    objectives: dict[str, BlendResult] = field(default_factory=dict)  # where there are several
    quick: bool = False
    best: bool = False  # whether the blend of --best was kept
    over_default: Change | None = None  # with --best: its blend against the default one
    previous: Change | None = None
    shifted: Shifted | None = None
    feedback: list[Share] = field(default_factory=list)
    submission: Path | None = None
    entry: int | None = None  # the submission's id in the history

    def frame(self) -> pd.DataFrame:
        """Return a row for each group and one for `all`, with the interval as `low` and `high`."""
        names = [each.name for each in fields(Estimate) if each.name != "interval"]
        rows = {
            group: {name: getattr(each, name) for name in names}
            | dict(zip(("low", "high"), each.interval or (None, None), strict=True))
            for group, each in {**self.groups, "all": self}.items()
        }
        figures = dict.fromkeys(("estimate", "low", "high", "best_source_score", "ceiling"), float)
        frame = pd.DataFrame.from_dict(rows, "index").astype(figures).rename_axis("group")
        return frame[["targets", "judged", *figures, "best_source"]]
