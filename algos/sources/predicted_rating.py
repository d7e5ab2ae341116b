"""The rating that a user would give an item, and their chance of meeting it and liking it.

The rating is explicit ALS on top of the item table's numbers.
"""

from dataclasses import astuple, replace

import numpy as np
from pydantic import Field, PositiveInt

from algos.data.arrays import Arrays
from algos.data.dataset import Dataset
from algos.data.histories import Histories
from algos.data.training_set import TrainingSet
from algos.kernels.dense import DenseProduct
from algos.kernels.sparse import SparseProduct
from algos.ratings.factors import ITEM_BIAS
from algos.ratings.facts import number_table
from algos.ratings.liking import fit_alongside, fit_peers, peers_likes
from algos.ratings.model import Scale, ratings_of
from algos.ratings.ridge import ExplicitAls, fit_users, shared_regression
from algos.ratings.seed_associate_fit import public_table
from algos.sources.base import Question, Settings, Signal, Source


class PredictedRatingSettings(Settings):
    rank: int = Field(default=10, ge=1, le=512)
    epochs: PositiveInt = 6
    penalty: float = Field(default=10.0, ge=1e-6)
    peers: int = Field(default=1500, ge=1, le=10_000)  # The cost is cubic in it.


def lacks_ratings(dataset: Dataset, repeats: bool) -> str | None:
    """Name what a source that reads ratings is missing."""
    return "ratings" if dataset.events.rating is None else None


def scale_of(train: TrainingSet) -> Scale:
    """Return the ratings' scale, or a stand-in where there are no rows."""
    return Scale.of(ratings_of(train.events)) if len(train.events) else Scale(1, 1, 0, 1)


def personal_ratings(
    histories: Histories, items: np.ndarray, scale: Scale, penalty: float
) -> DenseProduct:
    """Regress each history on `items`, as `fit_users` does; a query need not have been fitted on.

    A score is the predicted rating in spreads, counted from one spread below the scale's bottom
    so that it is positive on any scale.
    """
    events = replace(histories.events, rating=scale.standardise(ratings_of(histories.events)))
    own = fit_users(events, len(histories), items, np.full(items.shape[1], penalty))
    own[:, 0] += (scale.mean - scale.low) / scale.spread + 1
    left = np.column_stack([own[:, 0], np.ones(len(own)), own[:, 1:]]).astype(np.float32)
    vectors = np.column_stack([np.ones(len(items)), items]).astype(np.float32)
    return DenseProduct(left, vectors, np.arange(len(items), dtype=np.int32))


def fit(train: TrainingSet, settings: PredictedRatingSettings) -> Arrays:
    """Describe each item by the rating that anybody would give it, and by its factors."""
    dataset, events, scale = train.dataset, train.events, scale_of(train)
    ratings, numbers = (
        scale.standardise(ratings_of(events)),
        number_table(dataset.items, dataset.n_items),
    )
    shared = shared_regression(numbers[events.item], ratings)
    usual, factors = shared[0] + numbers @ shared[1:], np.zeros((dataset.n_items, settings.rank))
    if len(events):
        left = replace(dataset, events=replace(events, rating=ratings - usual[events.item]))
        model = ExplicitAls(
            rank=settings.rank, epochs=settings.epochs, factor_penalty=settings.penalty
        )
        learned = model.fit(left, np.random.default_rng(train.seed))
        usual[events.item] += learned.terms[learned.slots.of(events)[:, ITEM_BIAS]]
        factors = learned.item
    items = np.column_stack([usual, factors, public_table(dataset)])
    fitted = {"items": items, "scale": np.array(astuple(scale))}
    fitted |= fit_peers(train, scale, settings.peers)
    return fitted | ({"alongside": fit_alongside(train)} if dataset.ordered else {})


def ask(fitted: Arrays, question: Question, settings: PredictedRatingSettings) -> dict[str, Signal]:
    """Score by the predicted rating, then by the chance of meeting an item and liking it."""
    histories, scale = question.histories, Scale(*fitted["scale"])
    signals = {
        "": Signal(personal_ratings(histories, fitted["items"], scale, settings.penalty)),
        "liked": Signal(peers_likes(fitted, histories, scale), detailed=True, listed=True),
    }
    if histories.dataset.ordered:
        # Unlike `next_item`, it starts from the whole history: a hidden rating may be an old one.
        product = SparseProduct(histories.seen, fitted["alongside"])
        signals["alongside"] = Signal(product, detailed=True, listed=True)
    return signals


SOURCE = Source(
    name="predicted_rating",
    settings=PredictedRatingSettings,
    fit=fit,
    ask=ask,
    missing=lacks_ratings,
)
