"""A linear map from content to taste, after Gantner et al. (2010), for new items and new users.

Taste is a direction in `graph_filter`'s space. Ridge regression predicts it from an item's or a
user's vectors, words and tags, so it is known before their first interaction.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import PositiveFloat, PositiveInt
from scipy.sparse import csr_array

from algos.data.arrays import Arrays
from algos.data.dataset import Dataset, Facts
from algos.data.matrices import column_lengths, inverse_power, pruned, transposed
from algos.data.tags import joined, tag_columns, tag_vectors
from algos.data.training_set import TrainingSet
from algos.data.vectors import centred_directions, lengths_of, unit_vectors
from algos.kernels.dense import DenseProduct, multiply
from algos.kernels.nearness import Nearness
from algos.kernels.product import gram, tall_product
from algos.sources.base import Question, Settings, Signal, Source

_NEAR_ITEMS = 64


class ContentMapSettings(Settings):
    factors: PositiveInt = 256
    regularization: PositiveFloat = 3.0
    iterations: PositiveInt = 15


def _maps_items(dataset: Dataset) -> bool:
    """Tags say little about an item that has interactions, beyond what `same_tag` finds."""
    return bool(
        dataset.items.vectors or (dataset.rules.asks_for_new and tag_columns(dataset.items))
    )


def _maps_users(dataset: Dataset) -> bool:
    return bool(dataset.users.vectors or dataset.users.text)


def missing(dataset: Dataset, repeats: bool) -> str | None:
    """Either side is enough."""
    if _maps_items(dataset) or _maps_users(dataset):
        return None
    return "vectors, users' text, or tags or text for new items among the candidates"


@dataclass(frozen=True)
class _Content:
    """Items or users x features, in a sparse part and a dense one."""

    sparse: csr_array
    dense: np.ndarray
    threads: int

    @classmethod
    def of(cls, facts: Facts, size: int, learned: np.ndarray, threads: int) -> _Content:
        tags = [tag_vectors(each, learned) for each in tag_columns(facts).values()]
        sparse = joined([csr_array((size, 0), dtype=np.float32), *tags])
        vectors = [centred_directions(each, each[learned]) for each in facts.vectors.values()]
        dense = np.hstack([np.zeros((size, 1), np.float32), *vectors])
        return cls(sparse[:, column_lengths(sparse[learned]) > 1], dense, threads)

    @cached_property
    def _by_tag(self) -> csr_array:
        return transposed(self.sparse)

    def times(self, weights: np.ndarray) -> np.ndarray:
        of_tags, of_vectors = np.split(weights, [self.sparse.shape[1]])
        return multiply(self.sparse, of_tags) + tall_product(self.dense, of_vectors, self.threads)

    def transposed_times(self, values: np.ndarray) -> np.ndarray:
        of_tags = multiply(self._by_tag, values)
        return np.vstack([of_tags, gram(self.dense, values, self.threads)])


def _predicted(
    content: _Content, learned: np.ndarray, tastes: np.ndarray, settings: ContentMapSettings
) -> np.ndarray:
    """Regress the `learned` rows' tastes on their content by conjugate gradients; predict all."""
    own = _Content(content.sparse[learned], content.dense[learned], content.threads)
    residual = own.transposed_times(tastes)
    weights, direction = np.zeros_like(residual), residual.copy()
    size = np.square(residual).sum(axis=0)
    for _ in range(settings.iterations):
        image = own.transposed_times(own.times(direction)) + settings.regularization * direction
        stride = size / np.maximum((direction * image).sum(axis=0), 1e-20)
        weights += stride * direction
        residual -= stride * image
        size, previous = np.square(residual).sum(axis=0), size
        direction = residual + size / np.maximum(previous, 1e-20) * direction
    return content.times(weights)


def fit(train: TrainingSet, settings: ContentMapSettings) -> Arrays:
    """Predict each item's taste and each user's. An item's popularity is predicted too."""
    dataset, graph = train.dataset, train.fitted["graph_filter"]
    learned, smoothest = graph["items"], graph["directions"][:, -settings.factors :]
    observed = centred_directions(smoothest, smoothest)
    tastes = np.zeros((dataset.n_items, observed.shape[1]), np.float32)
    fitted: Arrays = {}
    if _maps_items(dataset):
        logs = np.log(train.item_counts[learned])[:, None]
        wanted = np.hstack([observed, logs - logs.sum() / np.float32(max(len(logs), 1))])
        content = _Content.of(dataset.items, dataset.n_items, learned, train.threads)
        predicted = _predicted(content, learned, wanted, settings)
        fitted["item.expected_popularity"] = predicted[:, -1].copy()
        fitted["item.certainty"] = lengths_of(predicted[:, :-1])
        fitted["predicted"] = unit_vectors(predicted[:, :-1])
        tastes = fitted["predicted"].copy()
    tastes[learned] = observed
    if _maps_users(dataset):
        own = unit_vectors(multiply(train.seen[:, learned], observed))
        users = np.flatnonzero(own.any(axis=1))
        content = _Content.of(dataset.users, dataset.n_users, users, train.threads)
        fitted["users"] = unit_vectors(_predicted(content, users, own[users], settings))
    return fitted | {"tastes": tastes, "weight": inverse_power(train.item_counts + 1, -0.5)}


def ask(fitted: Arrays, question: Question, settings: ContentMapSettings) -> dict[str, Signal]:
    """Compare the history's taste, and the one predicted for its user, with each item's."""
    histories, tastes = question.histories, fitted["tastes"]
    items, signals = np.arange(len(tastes), dtype=np.int32), {}
    if (predicted := fitted.get("predicted")) is not None:
        taste = unit_vectors(multiply(histories.weighted, tastes))
        signals[""] = Signal(DenseProduct(taste, predicted, items), detailed=True)
        near = Nearness(pruned(histories.weighted, _NEAR_ITEMS, threads=1), predicted, items)
        signals["near"] = Signal(near, retrieves=False, detailed=True)
    if "users" in fitted:
        of_user = DenseProduct(fitted["users"][histories.users], tastes, items, fitted["weight"])
        signals["of_user" if signals else ""] = Signal(of_user, listed=True)
    return signals


def cost(train: TrainingSet, settings: ContentMapSettings) -> float:
    """Two passes over the content in each iteration; dense ones are several times faster."""
    entries = sum(
        sum(tags.nnz for tags in tag_columns(facts).values())
        + sum(each.size for each in facts.vectors.values()) / 8
        for facts in (train.dataset.items, train.dataset.users)
    )
    return 2.0 * settings.iterations * settings.factors * entries


SOURCE = Source(
    name="content_map",
    settings=ContentMapSettings,
    fit=fit,
    ask=ask,
    missing=missing,
    depends_on=("graph_filter",),
    cost=cost,
)
