"""The factor models that learn by stochastic gradient descent: PMF, SVD++ and their timed forms."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat
from scipy.sparse import csr_array

from algos.data.dataset import Dataset
from algos.kernels import vector_kernel
from algos.ratings.factors import (
    DAY_BIAS,
    DAY_SCALE,
    FREQUENCY,
    ITEM_BIAS,
    ITEM_BIN,
    TERMS,
    USER_BIAS,
    USER_SCALE,
    USER_SLOPE,
    FactorModel,
    Parameters,
)
from algos.ratings.model import ratings_of, row_starts

# A model learns a group if it has the settings GROUP_rate and GROUP_penalty.
_GROUPS = (*TERMS, "factor", "factor_drift", "implicit")
_FACTOR, _FACTOR_DRIFT, _IMPLICIT = range(len(TERMS), len(_GROUPS))
_N_TERMS = len(TERMS)
# These two keep the default rates stable on wild ratings and on very long histories.
_LARGEST_ERROR = 5.0
_LARGEST_BATCH = 1000.0


class GradientModel(FactorModel):
    """Visits users in random order, and each user's ratings in random order."""

    implicit_power: ClassVar[float] = 0.5

    def steps(
        self, known: Dataset, parameters: Parameters, rng: np.random.Generator
    ) -> Iterator[float]:
        events = known.events
        rates, penalties = (
            np.array([getattr(self, f"{group}_{setting}", 0.0) for group in _GROUPS], np.float64)
            for setting in ("rate", "penalty")
        )
        starts = row_starts(events.user, known.n_users)
        counts = np.diff(starts)
        weights = np.maximum(counts, 1.0) ** -self.implicit_power
        slots, drift = parameters.slots.of(events), parameters.slots.drift(events)
        rated, order = np.flatnonzero(counts), np.arange(len(events))
        for _ in range(self.epochs):
            squares = _gradient_pass(
                *(rng.permutation(rated), starts, order, rng.random(len(events))),
                *(events.item, ratings_of(events), slots, drift, weights, rates, penalties),
                *(parameters.terms, parameters.user, parameters.user_drift),
                *(parameters.item, parameters.implicit),
            )
            yield squares / len(events)
        shape = (known.n_users, known.n_items)
        histories = csr_array((weights[events.user], events.item, starts), shape=shape)
        parameters.user_implicit[:] = histories @ parameters.implicit

    def remedy(self) -> str:
        def excess(name: str) -> float:
            return getattr(self, name) / (type(self).model_fields[name].default or 1)

        steps = [name for name in type(self).model_fields if name.endswith(("_rate", "_penalty"))]
        # A tie means that nothing was raised, and then the factors are the usual cause.
        worst = max(steps, key=lambda name: (excess(name), name == "factor_rate"))
        return f"lower `{worst}` (now {getattr(self, worst):g})"


class _Factors(GradientModel):
    factor_rate: NonNegativeFloat = 0.007
    factor_penalty: NonNegativeFloat = 0.1


class _Biases(GradientModel):
    user_bias_rate: NonNegativeFloat = 0.005
    user_bias_penalty: NonNegativeFloat = 0.02
    item_bias_rate: NonNegativeFloat = 0.005
    item_bias_penalty: NonNegativeFloat = 0.02


class _Implicit(GradientModel):
    implicit_rate: NonNegativeFloat = 0.001
    implicit_penalty: NonNegativeFloat = 1.0


class _TimedBiases(GradientModel):
    """The settings of Koren, "The BellKor Solution to the Netflix Grand Prize"."""

    user_bias_rate: NonNegativeFloat = 0.003
    user_bias_penalty: NonNegativeFloat = 0.03
    user_slope_rate: NonNegativeFloat = 1e-5
    user_slope_penalty: NonNegativeFloat = 50.0
    day_bias_rate: NonNegativeFloat = 0.0025
    day_bias_penalty: NonNegativeFloat = 0.005
    item_bias_rate: NonNegativeFloat = 0.002
    item_bias_penalty: NonNegativeFloat = 0.03
    item_bin_rate: NonNegativeFloat = 5e-5
    item_bin_penalty: NonNegativeFloat = 0.1
    user_scale_rate: NonNegativeFloat = 0.008
    user_scale_penalty: NonNegativeFloat = 0.01
    day_scale_rate: NonNegativeFloat = 0.002
    day_scale_penalty: NonNegativeFloat = 0.005
    frequency_rate: NonNegativeFloat = 0.0002
    frequency_penalty: NonNegativeFloat = 0.01

    def uses_time(self) -> bool:
        return True


class Pmf(_Factors):
    """Salakhutdinov and Mnih, "Probabilistic Matrix Factorization", centred, with no logistic."""

    name = "pmf"


class BiasedPmf(_Factors, _Biases):
    """PMF with a bias for each user and item."""

    name = "biased_pmf"


class ConstrainedPmf(_Factors):
    """PMF in which a user's vector starts from the mean of a vector for each rated item."""

    name = "constrained_pmf"
    implicit_power = 1.0

    implicit_rate: NonNegativeFloat = 0.1
    implicit_penalty: NonNegativeFloat = 0.002


class SvdPlusPlus(_Factors, _Biases, _Implicit):
    """Koren's SVD++, with one update of the implicit vectors per user instead of per rating."""

    name = "svdpp"

    epochs: int = Field(default=50, ge=1)


class TimeBaseline(_TimedBiases):
    """User drift, day bias, item bins, user scale and frequency, with no factors."""

    name = "time_baseline"

    rank: int = Field(default=0, ge=0, le=0)
    epochs: int = Field(default=40, ge=1)


class TimeSvdPlusPlus(_Factors, _TimedBiases, _Implicit):
    """SVD++ on the time baseline, with user vectors that drift."""

    name = "time_svdpp"

    epochs: int = Field(default=50, ge=1)
    factor_drift_rate: NonNegativeFloat = 1e-5
    factor_drift_penalty: NonNegativeFloat = 50.0


@vector_kernel
def _gradient_pass(
    users: np.ndarray,
    starts: np.ndarray,
    order: np.ndarray,
    shuffle: np.ndarray,
    items: np.ndarray,
    ratings: np.ndarray,
    slots: np.ndarray,
    drifts: np.ndarray,
    weights: np.ndarray,
    rates: np.ndarray,
    penalties: np.ndarray,
    terms: np.ndarray,
    p: np.ndarray,
    a: np.ndarray,
    q: np.ndarray,
    y: np.ndarray,
) -> float:
    """Take one step per rating, in place, and return the sum of squared errors met."""
    rank = p.shape[1]
    implicit, pull, taste = np.empty(rank), np.empty(rank), np.empty(rank)
    slope = np.empty(_N_TERMS)
    rate, penalty = rates[_FACTOR], penalties[_FACTOR]
    drift_rate, drift_penalty = rates[_FACTOR_DRIFT], penalties[_FACTOR_DRIFT]
    implicit_rate, implicit_penalty = rates[_IMPLICIT], penalties[_IMPLICIT]
    squares = 0.0
    for user in users:
        start, end = starts[user], starts[user + 1]
        implicit_end = end if implicit_rate > 0 else start
        for f in range(rank):
            implicit[f] = pull[f] = 0.0
        for row in range(start, implicit_end):
            item = items[row]
            for f in range(rank):
                implicit[f] += weights[user] * y[item, f]

        # Reading the user's items in one go lets the CPU overlap its waits for memory.
        touched = 0.0
        for row in range(start, end):
            for f in range(0, rank, 7):
                touched += q[items[row], f]
            touched += terms[slots[row, ITEM_BIAS]] + terms[slots[row, ITEM_BIN]]
            touched += terms[slots[row, FREQUENCY]]
        slope[0] = touched  # Never read, but it keeps the compiler from dropping the loop.

        for turn in range(start, end):
            drawn = turn + int(shuffle[turn] * (end - turn))
            row = order[drawn]
            order[drawn], order[turn] = order[turn], row
            item, drift = items[row], drifts[row]
            quality = terms[slots[row, ITEM_BIAS]] + terms[slots[row, ITEM_BIN]]
            scale = 1 + terms[slots[row, USER_SCALE]] + terms[slots[row, DAY_SCALE]]
            error = ratings[row] - quality * scale - terms[slots[row, USER_SLOPE]] * drift
            error -= terms[slots[row, USER_BIAS]] + terms[slots[row, DAY_BIAS]]
            error -= terms[slots[row, FREQUENCY]]
            for f in range(rank):
                taste[f] = p[user, f] + a[user, f] * drift + implicit[f]
                error -= taste[f] * q[item, f]
            squares += error * error
            error = min(max(error, -_LARGEST_ERROR), _LARGEST_ERROR)

            slope[USER_BIAS] = slope[DAY_BIAS] = slope[FREQUENCY] = 1.0
            slope[USER_SLOPE] = drift
            slope[ITEM_BIAS] = slope[ITEM_BIN] = scale
            slope[USER_SCALE] = slope[DAY_SCALE] = quality
            for term in range(_N_TERMS):
                if rates[term] > 0:
                    slot = slots[row, term]
                    step = error * slope[term] - penalties[term] * terms[slot]
                    terms[slot] += rates[term] * step
            for f in range(rank):
                push = error * q[item, f]
                pull[f] += push
                q[item, f] += rate * (error * taste[f] - penalty * q[item, f])
                p[user, f] += rate * (push - penalty * p[user, f])
                a[user, f] += drift_rate * (push * drift - drift_penalty * a[user, f])

        # All of a user's implicit vectors share one gradient, so it is applied once.
        share = weights[user] * min(1.0, _LARGEST_BATCH / (end - start))
        for row in range(start, implicit_end):
            item = items[row]
            for f in range(rank):
                y[item, f] += implicit_rate * (share * pull[f] - implicit_penalty * y[item, f])
    return squares
