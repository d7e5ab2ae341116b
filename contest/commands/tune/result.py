"""What a search found."""

from dataclasses import dataclass, field

import pandas as pd

from contest.storage.tuned import Values
from contest.tabular import Tabular, frame_of


@dataclass(frozen=True, kw_only=True)
class SourceTuning:
    """One source's search. Its gain is None where no new trial beat the current settings."""

    name: str
    trials: int  # with those of earlier runs
    settings: Values = field(default_factory=dict)  # where the validated trial differs
    gain: float | None = None  # the share of the loss saved, on users that it was not tuned on
    interval: tuple[float, float] | None = None  # 95%
    kept: bool = False


@dataclass(frozen=True, kw_only=True)
class TuneResult(Tabular):
    """`before` and `after` are the scores of a linear blend on the validation users."""

    metric: str
    trials: int = 0  # in this run
    judged: int = 0
    before: float | None = None
    after: float | None = None
    sources: list[SourceTuning] = field(default_factory=list)

    def frame(self) -> pd.DataFrame:
        """Return a row for each source that was searched."""
        return frame_of(self.sources, "name")
