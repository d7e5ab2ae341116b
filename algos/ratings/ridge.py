"""The factor models that learn by alternating ridge regressions: ALS and adaptive PMF."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import Field

from algos.data.dataset import Dataset, Events
from algos.kernels import vector_kernel
from algos.parallel import blocks
from algos.ratings.factors import ITEM_BIAS, USER_BIAS, FactorModel, Parameters
from algos.ratings.model import ratings_of, row_starts

_BLOCK_CELLS = 500_000
_LEAST_PENALTY = 1e-6  # A user with fewer ratings than factors has no solution without one.


@dataclass
class Side:
    """The users, or the items: their ratings, and what is known about each of them."""

    starts: np.ndarray
    others: np.ndarray  # per rating, who or what is on the other side
    ratings: np.ndarray
    vectors: np.ndarray  # rows x (1 + rank): the bias, then the factors
    penalties: np.ndarray  # 1 + rank
    covariances: (
        np.ndarray
    )  # rows x rank x rank covariances of the factors; rows x 0 x 0 if not kept

    def solve(self, vectors: np.ndarray, covariances: np.ndarray, noise: float = 0.0) -> None:
        """Give each row its best vector against the other side's; one with no rating gets zeros."""
        width = len(self.penalties)
        for part in blocks(len(self.vectors), max(1, _BLOCK_CELLS // width**2)):
            starts = self.starts[part.start : part.stop + 1]
            left = np.tile(np.diag(self.penalties), (len(starts) - 1, 1, 1))
            right = np.zeros((len(starts) - 1, width))
            _add_ratings(starts, self.others, self.ratings, vectors, covariances, left, right)
            if self.covariances.size:
                inverse = np.linalg.inv(left)
                self.vectors[part] = np.einsum("rij,rj->ri", inverse, right)
                self.covariances[part] = noise * inverse[:, 1:, 1:]
            else:
                self.vectors[part] = np.linalg.solve(left, right[..., None])[..., 0]

    def adapt(self, noise: float) -> None:
        """Set each factor's penalty from its spread over rated rows.

        Counting each vector's own uncertainty keeps the factors from collapsing to zero.
        """
        squares = self.vectors[:, 1:] ** 2 + np.einsum("rff->rf", self.covariances)
        self.penalties[1:] = noise / squares[np.diff(self.starts) > 0].mean(axis=0)


def shared_regression(features: np.ndarray, ratings: np.ndarray) -> np.ndarray:
    """Return the intercept and the coefficients of one lightly penalised regression for all."""
    table = np.column_stack([np.ones(len(features)), features])
    return np.linalg.solve(table.T @ table + np.eye(table.shape[1]), table.T @ ratings)


def fit_users(events: Events, n_users: int, items: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """Return each user's ridge regression on the fixed items x (1 + features) table `items`.

    Its first column is the rating that a user with zero coefficients would give. The result is
    users x (1 + features): a bias, then the coefficients; zeros for a user with no rating.
    """
    starts, vectors = row_starts(events.user, n_users), np.zeros((n_users, len(penalties)))
    ratings = ratings_of(events).astype(np.float64)
    users = Side(starts, events.item, ratings, vectors, penalties, np.zeros((n_users, 0, 0)))
    users.solve(np.ascontiguousarray(items, np.float64), np.zeros((len(items), 0, 0)))
    return vectors


class RidgeModel(FactorModel):
    """Solves for every user with the items fixed, then the other way round."""

    adaptive: ClassVar[bool] = False

    start_spread: float = Field(default=0.1, gt=0, le=1)
    factor_penalty: float = Field(default=12.0, ge=_LEAST_PENALTY)
    user_bias_penalty: float = Field(default=10.0, ge=_LEAST_PENALTY)
    item_bias_penalty: float = Field(default=5.0, ge=_LEAST_PENALTY)

    def steps(
        self, known: Dataset, parameters: Parameters, rng: np.random.Generator
    ) -> Iterator[float]:
        events, ratings = known.events, ratings_of(known.events)
        users = self._side(
            events.user, events.item, ratings, parameters.user, self.user_bias_penalty
        )
        items = self._side(
            events.item, events.user, ratings, parameters.item, self.item_bias_penalty
        )
        slots = parameters.slots.of(events)
        sample = events.take(slice(0, None, len(events) // 4096 + 1))
        noise = getattr(self, "noise", 0.0)
        for _ in range(self.epochs):
            for side, other in [(users, items), (items, users)]:
                side.solve(other.vectors, other.covariances, noise)
                if self.adaptive:
                    side.adapt(noise)
            parameters.user[:], parameters.item[:] = users.vectors[:, 1:], items.vectors[:, 1:]
            parameters.terms[slots[:, USER_BIAS]] = users.vectors[events.user, 0]
            parameters.terms[slots[:, ITEM_BIAS]] = items.vectors[events.item, 0]
            yield float(np.mean((ratings_of(sample) - parameters.predict(sample)) ** 2))

    def remedy(self) -> str:
        return f"raise `factor_penalty` (now {self.factor_penalty:g})"

    def _side(
        self,
        own: np.ndarray,
        others: np.ndarray,
        ratings: np.ndarray,
        factors: np.ndarray,
        bias_penalty: float,
    ) -> Side:
        order, size = np.argsort(own, kind="stable"), len(factors)
        kept = self.rank if self.adaptive else 0
        return Side(
            starts=row_starts(own, size),
            others=others[order],
            ratings=ratings[order],
            vectors=np.column_stack([np.zeros(size), factors]),
            penalties=np.array([bias_penalty] + [self.factor_penalty] * self.rank),
            covariances=np.zeros((size, kept, kept)),
        )


class ExplicitAls(RidgeModel):
    """Alternating least squares on the observed ratings, with biases."""

    name = "explicit_als"

    epochs: int = Field(default=10, ge=1)


class AdaptivePmf(RidgeModel):
    """PMF that learns each factor's prior; variational, unlike Salakhutdinov and Mnih's."""

    name = "adaptive_pmf"
    adaptive = True

    rank: int = Field(default=10, ge=0, le=512)
    epochs: int = Field(default=20, ge=1)
    factor_penalty: float = Field(default=3.0, ge=_LEAST_PENALTY)  # Only the start.
    noise: float = Field(
        default=0.63, gt=0, le=1
    )  # The share of the ratings' variance that is noise.


@vector_kernel
def _add_ratings(
    starts: np.ndarray,
    others: np.ndarray,
    ratings: np.ndarray,
    vectors: np.ndarray,
    covariances: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
) -> None:
    """Add each row's ratings to its normal equations, with x = (1, the other side's factors)."""
    width, kept = vectors.shape[1], covariances.shape[1]
    x = np.empty(width)
    for row in range(len(starts) - 1):
        for rating in range(starts[row], starts[row + 1]):
            other = others[rating]
            for i in range(width):
                x[i] = vectors[other, i]
            target = ratings[rating] - x[0]
            x[0] = 1.0
            for i in range(width):
                value = x[i]
                right[row, i] += value * target
                for j in range(width):
                    left[row, i, j] += value * x[j]
            for i in range(kept):
                for j in range(kept):
                    left[row, i + 1, j + 1] += covariances[other, i, j]
