"""Next basket from item frequencies and the users with similar ones (TIFU-KNN, Hu et al., 2020).

Their groups of baskets, with a decay within and between them, are one decay here.
"""

import numpy as np
from pydantic import Field, PositiveInt
from scipy.sparse import csr_array

from algos.data.arrays import Arrays, section
from algos.data.dataset import Dataset
from algos.data.histories import Histories
from algos.data.matrices import (
    identity,
    inverse_power,
    pruned,
    scaled,
    transposed,
    unit_rows,
)
from algos.data.training_set import TrainingSet
from algos.kernels.sparse import SparseProduct
from algos.sources.base import Question, Settings, Signal, Source
from algos.sources.popular import PopularityScorer
from algos.sources.user_knn import nearest_users

_HALF_LIVES = (0.03, 0.1, 0.5)  # as shares of the period
_SMOOTHING = 0.2  # of the mean demand


class BasketKnnSettings(Settings):
    neighbours: PositiveInt = 300
    decay: float = Field(0.85, gt=0, le=1)
    users_per_item: PositiveInt = 2000
    items_per_user: PositiveInt = 200


def missing(dataset: Dataset, repeats: bool) -> str | None:
    """Frequencies say nothing where an item is taken only once."""
    usable = repeats and dataset.ordered and dataset.events.basket is not None
    return None if usable else "repeats, and baskets in order"


def frequencies(histories: Histories, decay: float) -> csr_array:
    """Return the share of each history's baskets that hold an item; newer ones count more."""
    weights = decay**histories.steps_back * histories.first_in_step
    starts = np.diff(histories.steps, prepend=0) > 0
    totals = np.bincount(histories.events.user, weights * starts, len(histories))
    return scaled(histories.matrix(weights, weights > 0), rows=inverse_power(totals, 1))


def _charts(train: TrainingSet) -> Arrays:
    """Return each item's share of recent demand where there are no times to tell what is recent.

    Each user's baskets are taken to be spread evenly over one common period.
    """
    histories, events = train.histories, train.events
    ages = (histories.steps_back + 1) / (histories.steps_back[histories.starts[events.user]] + 2)

    def shares(weights: np.ndarray) -> np.ndarray:
        counts = np.bincount(events.item, weights, train.dataset.n_items)
        counts = counts + _SMOOTHING * counts.mean() + 1e-9
        return (counts / counts.sum()).astype(np.float32)

    newest, recent, season = (shares(0.5 ** (ages / each)) for each in _HALF_LIVES)
    return {
        "chart.newest": newest,
        "chart.last": shares(1.0 * (histories.steps_back == 0)),
        "item.recent_share": recent,
        "item.trend": newest / recent,
        "item.long_trend": recent / season,
    }


def fit(train: TrainingSet, settings: BasketKnnSettings) -> Arrays:
    """Index the users by their frequencies."""
    histories = train.histories
    own = pruned(frequencies(histories, settings.decay), settings.items_per_user, train.threads)
    fitted = {
        "users": pruned(transposed(unit_rows(own)), settings.users_per_item, train.threads),
        "frequencies": own,
        "last": histories.last,
    }
    return fitted | _charts(train) if train.events.time is None else fitted


def ask(fitted: Arrays, question: Question, settings: BasketKnnSettings) -> dict[str, Signal]:
    """Score by the neighbours' frequencies, their last baskets, and the user's own frequencies."""
    histories = question.histories
    own = frequencies(histories, settings.decay)
    nearest = nearest_users(histories, unit_rows(own), fitted["users"], settings.neighbours)
    signals = {
        "": Signal(SparseProduct(nearest, fitted["frequencies"]), detailed=True),
        "last": Signal(SparseProduct(nearest, fitted["last"])),
        "own": Signal(SparseProduct(own, identity(own.shape[1]))),
    }
    for name, chart in section(fitted, "chart").items():
        signals[f"{name}_chart"] = Signal(PopularityScorer(chart, len(histories)))
    return signals


SOURCE = Source(name="basket_knn", settings=BasketKnnSettings, fit=fit, ask=ask, missing=missing)
