"""The items of the users whose histories are most like the query's."""

import numpy as np
from pydantic import PositiveFloat, PositiveInt
from scipy.sparse import csr_array

from algos.data.arrays import Arrays
from algos.data.histories import Histories
from algos.data.matrices import inverse_power, scaled, summed, unit_rows, with_values
from algos.data.training_set import TrainingSet
from algos.kernels.sparse import SparseProduct
from algos.sources.base import Question, Settings, Signal, Source


class UserKnnSettings(Settings):
    neighbours: PositiveInt = 200
    exponent: PositiveFloat = 2.0
    users_per_item: PositiveInt = 2000
    items_per_user: PositiveInt = 500


def fit(train: TrainingSet, settings: UserKnnSettings) -> Arrays:
    """Prepare the cosine between user rows, where a shared item counts 1 / log(3 + n(i))."""
    inverse_norms = inverse_power(train.user_counts, 0.5)
    users = train.capped(train.seen_by, settings.users_per_item, by_item=True)
    fitted = {
        "users": scaled(users, rows=1 / np.log(3 + train.item_counts), columns=inverse_norms),
        "items": train.capped(train.seen, settings.items_per_user),
        "inverse_norms": inverse_norms,
        "damping": inverse_power(train.item_counts, 0.4),
    }
    if train.events.time is not None:
        fitted["new_items"] = train.capped(train.faded(1 / 20), settings.items_per_user)
    return fitted


def nearest_users(histories: Histories, profiles: csr_array, users: csr_array, k: int) -> csr_array:
    """Return the k largest of each row of `profiles @ users`, leaving out the query's own user."""
    shape = (len(histories), users.shape[1])
    own = summed(np.arange(len(histories)), histories.users, 1, shape)
    return SparseProduct(profiles, users).top(k, own).as_sparse(shape[1])


def ask(fitted: Arrays, question: Question, settings: UserKnnSettings) -> dict[str, Signal]:
    """Let each neighbour vote for their items with a power of their similarity."""
    histories, items = question.histories, fitted["items"]

    def votes(history: csr_array) -> csr_array:
        nearest = nearest_users(histories, unit_rows(history), fitted["users"], settings.neighbours)
        return with_values(nearest, nearest.data**settings.exponent)

    overall = votes(histories.weighted)
    sharp = with_values(overall, overall.data**1.5)
    signals = {
        "": Signal(SparseProduct(overall, items), detailed=True),
        "damped": Signal(SparseProduct(sharp, items, fitted["damping"])),
    }
    if histories.dataset.ordered:
        newest = scaled(votes(histories.recent), columns=fitted["inverse_norms"])
        signals["recent"] = Signal(SparseProduct(newest, items))
    if "new_items" in fitted:
        signals["lately"] = Signal(SparseProduct(overall, fitted["new_items"]))
    return signals


SOURCE = Source(name="user_knn", settings=UserKnnSettings, fit=fit, ask=ask)
