"""The parameters, the predictor and the epoch loop that all factor models share.

After Koren, "Collaborative Filtering with Temporal Dynamics", without its per-day user vector:

    rating = b_u + slope_u * drift + b_ut + (b_i + b_i,bin) * (1 + c_u + c_ut) + b_i,frequency
             + q_i . (p_u + a_u * drift + |N(u)|^-power * sum of y_j over the user's items)

A model learns some of these groups, and the rest stay zero.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from algos.data.dataset import SECONDS_PER_DAY, Dataset, Events
from algos.errors import AlgorithmError
from algos.parallel import blocks
from algos.ratings.model import RatingModel, group_means, positions, user_periods

# The scalar terms, in the order of a row's slots. Those after the first two need times.
TERMS = (
    *("user_bias", "item_bias", "user_slope", "day_bias"),
    *("item_bin", "user_scale", "day_scale", "frequency"),
)
USER_BIAS, ITEM_BIAS, USER_SLOPE, DAY_BIAS, ITEM_BIN, USER_SCALE, DAY_SCALE, FREQUENCY = range(8)

_DRIFT_POWER = 0.4
_LONGEST_DRIFT_DAYS = 10_000  # Longer ones would need a smaller rate to stay stable.
_BINS = 30
_FREQUENCY_BASE = 6.76  # Koren, "The BellKor Solution to the Netflix Grand Prize"
_FREQUENCIES = 16
_DIVERGED = 9.0  # Mean squared error in spreads; predicting the mean gives 1.


class Slots:
    """Finds each row's scalar terms in one flat array, in which unseen keys point at zeros."""

    def __init__(self, known: Dataset, timed: bool) -> None:
        self._timed = timed
        events = known.events
        if timed:
            days = _days(events)
            self._first_day, self._span = days.min(), np.ptp(days) + 1
            self._mean_day = group_means(events.user, days, known.n_users)
            self._user_days, counts = np.unique(
                user_periods(events, SECONDS_PER_DAY), return_counts=True
            )
            self._day_counts = np.append(counts, 1)
        # Asking for counts makes NumPy sort, which is far quicker than its hashing.
        self._keys = [np.unique(codes, return_counts=True)[0] for codes in self._codes(events)]
        self._starts = np.cumsum([0, *(len(keys) + 1 for keys in self._keys)])
        self.size = int(self._starts[-1]) + 1

    def of(self, rows: Events) -> np.ndarray:
        """Return rows x TERMS positions. Terms that the model lacks point at the last zero."""
        slots = np.full((len(rows), len(TERMS)), self.size - 1, dtype=np.int32)
        for term, codes in enumerate(self._codes(rows)):
            slots[:, term] = self._starts[term] + positions(self._keys[term], codes)
        return slots

    def drift(self, rows: Events) -> np.ndarray:
        """Return sign(d) * |d|^0.4, where d is the days since the user's mean day."""
        if not self._timed:
            return np.zeros(len(rows))
        days = _days(rows) - self._mean_day[rows.user]
        return np.sign(days) * np.minimum(np.abs(days), _LONGEST_DRIFT_DAYS) ** _DRIFT_POWER

    def _codes(self, rows: Events) -> list[np.ndarray]:
        if not self._timed:
            return [rows.user, rows.item]
        item = rows.item.astype(np.int64)
        day = user_periods(rows, SECONDS_PER_DAY)
        bins = np.clip((_days(rows) - self._first_day) * _BINS // self._span, 0, _BINS - 1)
        that_day = self._day_counts[positions(self._user_days, day)]
        frequency = np.log(that_day) // np.log(_FREQUENCY_BASE)
        item_bin = item * _BINS + bins.astype(np.int64)
        item_frequency = item * _FREQUENCIES + frequency.astype(np.int64)
        return [rows.user, rows.item, rows.user, day, item_bin, rows.user, day, item_frequency]


def _days(rows: Events) -> np.ndarray:
    assert rows.time is not None
    return np.floor(rows.time / SECONDS_PER_DAY)


@dataclass(frozen=True)
class Parameters:
    """What a factor model learns; training changes the arrays in place."""

    slots: Slots
    terms: np.ndarray
    user: np.ndarray  # users x rank: p
    user_drift: np.ndarray  # users x rank: a
    user_implicit: np.ndarray  # users x rank: the weighted sum of y over the user's items
    item: np.ndarray  # items x rank: q
    implicit: np.ndarray  # items x rank: y

    def predict(self, rows: Events) -> np.ndarray:
        """Return the standardised rating of each row."""
        return np.concatenate([self._predict(rows.take(part)) for part in blocks(len(rows), 16384)])

    def _predict(self, rows: Events) -> np.ndarray:
        term, drift = self.terms[self.slots.of(rows)].T, self.slots.drift(rows)
        scale = 1 + term[USER_SCALE] + term[DAY_SCALE]
        base = term[USER_BIAS] + term[USER_SLOPE] * drift + term[DAY_BIAS] + term[FREQUENCY]
        taste = self.user[rows.user] + self.user_implicit[rows.user]
        taste += self.user_drift[rows.user] * drift[:, None]
        match = np.einsum("rf,rf->r", taste, self.item[rows.item])
        return base + (term[ITEM_BIAS] + term[ITEM_BIN]) * scale + match


class FactorModel(RatingModel):
    """The trainer. A subclass supplies the step: a gradient pass or a ridge sweep."""

    rank: int = Field(default=20, ge=0, le=512)
    epochs: int = Field(default=60, ge=1)
    start_spread: float = Field(default=0.05, gt=0, le=1)

    def fit(self, known: Dataset, rng: np.random.Generator) -> Parameters:
        """Learn from standardised ratings. Users and items without any keep zero parameters."""
        slots = Slots(known, self.uses_time())
        user, item = (
            self._start(rated, size, rng)
            for rated, size in [
                (known.events.user, known.n_users),
                (known.events.item, known.n_items),
            ]
        )
        zeros = np.zeros_like
        parameters = Parameters(
            slots, np.zeros(slots.size), user, zeros(user), zeros(user), item, zeros(item)
        )
        with np.errstate(all="ignore"):
            for epoch, error in enumerate(self.steps(known, parameters, rng), 1):
                if not error < _DIVERGED:
                    raise AlgorithmError(
                        f"{self.name} diverged in epoch {epoch}. Under [sources.{self.name}], "
                        f"{self.remedy()}."
                    )
        return parameters

    def estimate(self, known: Dataset, asked: Events, rng: np.random.Generator) -> np.ndarray:
        return self.fit(known, rng).predict(asked)

    def uses_time(self) -> bool:
        """Say whether the model has terms that need times."""
        return False

    def missing(self, dataset: Dataset) -> str | None:
        if self.uses_time() and dataset.events.time is None:
            return "a time for the interactions and the targets"
        return None

    @abstractmethod
    def steps(
        self, known: Dataset, parameters: Parameters, rng: np.random.Generator
    ) -> Iterator[float]:
        """Improve `parameters` once per epoch, yielding the mean squared training error."""

    @abstractmethod
    def remedy(self) -> str:
        """Name the setting to change after divergence."""

    def _start(self, rated: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
        vectors, rows = np.zeros((size, self.rank)), np.unique(rated)
        vectors[rows] = rng.normal(0, self.start_spread, (len(rows), self.rank))
        return vectors
