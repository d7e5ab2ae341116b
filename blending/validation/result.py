"""An estimate with its interval, for lists and for ratings."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """What some targets are expected to score. Figures are None where nobody could be judged."""

    targets: int
    judged: int
    estimate: float | None = None
    interval: tuple[float, float] | None = None  # 95%
    best_source: str | None = None
    best_source_score: float | None = None
    ceiling: float | None = None  # the score if every candidate were ranked perfectly
