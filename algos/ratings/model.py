"""What every rating model shares: the rows that it is asked about and the unit that it works in."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from algos.data.candidates import starts_of
from algos.data.dataset import Dataset, Events
from algos.errors import AlgorithmError


@dataclass(frozen=True)
class Scale:
    """The ratings' mean, spread and ends.

    Models work in spreads from the mean, so one setting suits five stars and a hundred points.
    """

    mean: float
    spread: float
    low: float
    high: float

    @classmethod
    def of(cls, ratings: np.ndarray) -> Self:
        """Measure at least one rating. Ratings that are all equal get a spread of one."""
        values = ratings.astype(np.float64)
        low, high = float(values.min()), float(values.max())
        return cls(float(values.mean()), float(values.std()) if high > low else 1.0, low, high)

    def standardise(self, ratings: np.ndarray) -> np.ndarray:
        """Return ratings as float64 spreads from the mean."""
        return (ratings.astype(np.float64) - self.mean) / self.spread

    def restore(self, values: np.ndarray) -> np.ndarray:
        """Return standardised values as ratings between the scale's ends."""
        return np.clip(values * self.spread + self.mean, self.low, self.high)


def ratings_of(events: Events) -> np.ndarray:
    """Return the rating column, which must exist."""
    if events.rating is None:
        raise AlgorithmError("The interactions have no ratings. Name their `rating` column.")
    return events.rating


def learnable(dataset: Dataset) -> Dataset:
    """Return the dataset without the rows that may only be asked about."""
    events = dataset.events
    return dataset if events.fit is None else replace(dataset, events=events.take(events.fit))


def standardised(dataset: Dataset) -> tuple[Dataset, Scale]:
    """Return the rows to learn from with standardised ratings, and the way back."""
    dataset = learnable(dataset)
    ratings = ratings_of(dataset.events)
    if not len(ratings):
        raise AlgorithmError("There is no rating to learn from. Check the [interactions] table.")
    scale = Scale.of(ratings)
    return replace(
        dataset, events=replace(dataset.events, rating=scale.standardise(ratings))
    ), scale


class RatingModel(BaseModel):
    """A model's settings, and the means to predict with them."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: ClassVar[str]

    enabled: bool | None = None  # None: on wherever the data supports it

    def missing(self, dataset: Dataset) -> str | None:
        """Name what the model needs and the data does not have, if anything."""
        return None

    def predict(self, dataset: Dataset, asked: Events, seed: int = 0) -> np.ndarray:
        """Learn from `dataset` and return a float64 rating for each row of `asked`.

        `asked` may be empty or in any order, and has times if the dataset does; its ratings are
        never read. Predictions are finite and inside the scale seen, also for users and items
        with no rating, and none depends on which other rows are asked about.
        """
        if need := self.missing(dataset):
            raise AlgorithmError(f"{self.name} needs {need}. Add that, or choose another model.")
        known, scale = standardised(dataset)
        values = self.estimate(known, replace(asked, rating=None), np.random.default_rng(seed))
        if not np.isfinite(values).all():
            raise AlgorithmError(
                f"{self.name} diverged. Return the settings under [sources.{self.name}] to "
                "their defaults."
            )
        return scale.restore(values)

    @abstractmethod
    def estimate(self, known: Dataset, asked: Events, rng: np.random.Generator) -> np.ndarray:
        """Do the work of `predict`, with standardised ratings in and out."""


def group_means(
    groups: np.ndarray, values: np.ndarray, size: int, shrink: float = 0.0
) -> np.ndarray:
    """Return each group's sum / (count + shrink); zero for a group with no rows."""
    counts = np.bincount(groups, minlength=size) + shrink
    return np.bincount(groups, values, size) / np.where(counts > 0, counts, 1)


def row_starts(groups: np.ndarray, size: int) -> np.ndarray:
    """Return where each group starts once rows are sorted by group, and then the end."""
    return starts_of(np.bincount(groups, minlength=size))


def positions(known: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return each code's position in the sorted, non-empty `known`, or len(known) if absent."""
    found = np.minimum(np.searchsorted(known, codes), len(known) - 1)
    return np.where(known[found] == codes, found, len(known))


def user_periods(rows: Events, seconds: float) -> np.ndarray:
    """Return one int64 code per row for its user and its period of that length."""
    assert rows.time is not None
    period = np.floor(rows.time / seconds) % 2**32
    return (rows.user.astype(np.int64) << 32) | period.astype(np.int64)
