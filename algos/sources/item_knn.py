"""Items whose users overlap with those of the items in a history."""

import numpy as np
from pydantic import PositiveInt

from algos.data.arrays import Arrays
from algos.data.matrices import inverse_power, row_sums, scaled, transposed
from algos.data.training_set import TrainingSet
from algos.kernels.sparse import SparseProduct, pruned_product
from algos.parallel import ordered_map
from algos.sources.base import Question, Settings, Signal, Source


class ItemKnnSettings(Settings):
    neighbours: PositiveInt = 150
    items_per_user: PositiveInt = 500


def fit(train: TrainingSet, settings: ItemKnnSettings) -> Arrays:
    """Keep each item's nearest by cosine, where a shared user counts 1 / log(3 + n(u))."""
    inverse_norms = inverse_power(train.item_counts, 0.5)
    unit = scaled(train.capped(train.seen, settings.items_per_user), columns=inverse_norms)
    discounted = scaled(unit, rows=1 / np.log(3 + train.user_counts))
    similar = pruned_product(
        transposed(unit), discounted, settings.neighbours, train.threads, diagonal=False
    )
    closeness, exposure = ordered_map(
        lambda total: total(similar), (row_sums, train.exposure), train.threads
    )
    return {
        "similar": similar,
        "inverse_norms": inverse_norms,
        "item.closeness": closeness,
        "item.exposure": exposure,
    }


def ask(fitted: Arrays, question: Question, settings: ItemKnnSettings) -> dict[str, Signal]:
    """Sum the history's cosines and, by rescaling them, its conditional probabilities."""
    histories, similar = question.histories, fitted["similar"]
    inverse_norms = fitted["inverse_norms"]
    given = scaled(histories.weighted, columns=inverse_norms)
    signals = {
        "": Signal(SparseProduct(histories.weighted, similar), detailed=True),
        "conditional": Signal(
            SparseProduct(given, similar, inverse_power(inverse_norms, 1)), detailed=True
        ),
    }
    if histories.dataset.ordered:
        signals["last"] = Signal(SparseProduct(histories.last, similar))
    return signals


SOURCE = Source(name="item_knn", settings=ItemKnnSettings, fit=fit, ask=ask)
