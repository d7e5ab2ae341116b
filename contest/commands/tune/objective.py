"""Measure a source's settings by what they do for a linear blend of all the sources.

A source that scores better alone may only have become more like the others. The blend that stands
in for the real one has a convex loss, so two fits of it differ by no luck of the draw.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel

from contest.commands.tune.space import Space
from contest.errors import ContestError
from submissions.evaluation.significance import clustered_margin

SEARCH, VALIDATION = 0, 1  # the two sides; a user is on the same one in every hold-out
_FEWEST_USERS = 30

Columns = dict[str, np.ndarray]  # by source: its features x one side's rows
Settings = Mapping[str, Any]  # by source


def sides_of(n_users: int, seed: int) -> np.ndarray:
    """Return each user's side."""
    return np.random.default_rng([seed, 0x7E57]).integers(2, size=n_users)


def require_users(*sides: np.ndarray) -> None:
    """Refuse to tune with too few users on either side to tell a gain from luck."""
    fewest = min(len(np.unique(users)) for users in sides)
    if fewest < _FEWEST_USERS:
        raise ContestError(
            f"there are too few hold-out users to tune on: {fewest}, where it takes "
            f"{_FEWEST_USERS} to search on and as many to validate on. Keep the default settings."
        )


def features_of(columns: Columns) -> np.ndarray:
    """Return all the features x rows."""
    return np.concatenate(list(columns.values()))


@dataclass(frozen=True)
class Baseline:
    """The linear blend under one choice of settings."""

    settings: Settings
    columns: list[Columns]  # for each side
    weights: np.ndarray
    search_loss: float
    losses: np.ndarray  # for each case of the validation side
    score: float | None  # on that side, in the contest's metric


class Objective(ABC):
    """Hold-out users on two sides, and every source's features for them."""

    key: str  # of the hold-outs and the plug-ins
    seconds: dict[str, float]  # by source: a first guess at the time of a trial
    users: np.ndarray  # of each case that has a loss
    sample_weight: np.ndarray  # of each such case
    baseline: Baseline

    @abstractmethod
    def space(self, name: str, written: Collection[str]) -> Space:
        """Return the settings to try for a source."""

    @abstractmethod
    def _columns(self, name: str, settings: Settings, sides: Collection[int]) -> list[Columns]:
        """Refit a source and all that builds on it, and return their features for these sides."""

    @abstractmethod
    def _learn(self, columns: Columns, start: np.ndarray | None) -> tuple[np.ndarray, float]:
        """Fit the blend on the search's side; return its weights and its loss."""

    @abstractmethod
    def _assess(self, columns: Columns, weights: np.ndarray) -> tuple[np.ndarray, float | None]:
        """Return the losses and the score on the validation side."""

    def _stand(
        self, settings: Settings, columns: list[Columns], start: np.ndarray | None = None
    ) -> Baseline:
        weights, loss = self._learn(columns[SEARCH], start)
        return Baseline(
            settings, columns, weights, loss, *self._assess(columns[VALIDATION], weights)
        )

    def gain(self, name: str, settings: BaseModel) -> float:
        """Return the share of the loss that these settings save on the search's side."""
        now = self.baseline
        (changed,) = self._columns(name, {**now.settings, name: settings}, [SEARCH])
        return 1 - self._learn(now.columns[SEARCH] | changed, now.weights)[1] / now.search_loss

    def importance(self, name: str) -> float:
        """Return the share by which the search's loss rises without a source."""
        now = self.baseline
        rest = {other: own for other, own in now.columns[SEARCH].items() if other != name}
        return self._learn(rest, None)[1] / now.search_loss - 1 if rest else 1.0

    def validate(self, name: str, settings: BaseModel) -> tuple[Baseline, float, float]:
        """Return the baseline under these settings, its gain on the other side, and its margin."""
        now = self.baseline
        every = {**now.settings, name: settings}
        changed = self._columns(name, every, [SEARCH, VALIDATION])
        columns = [old | new for old, new in zip(now.columns, changed, strict=True)]
        rival = self._stand(every, columns, now.weights)
        saved = (now.losses - rival.losses) / (
            np.average(now.losses, weights=self.sample_weight) + 1e-12
        )
        margin = clustered_margin(saved, self.sample_weight, self.users)
        assert margin is not None
        return rival, float(np.average(saved, weights=self.sample_weight)), margin
