"""Decide on a hold-out which sources earn their cost, and how much each signal's proposals count."""

from dataclasses import dataclass

from contest.ranking.stages import Stages


@dataclass(frozen=True)
class Cast:
    sources: tuple[str, ...]
    proposers: dict[str, float]
    dropped: dict[str, str]


def audition(stages: Stages) -> Cast:
    return Cast(tuple(stages.setup.sources), {}, {})
