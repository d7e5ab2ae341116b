"""A low-pass filter on the normalised user-item graph, after GF-CF (Shen et al., 2021).

GF-CF adds a linear filter to an ideal one. Here `rp3beta` plays the linear part in the blend,
and this source weights the smoothest eigenvectors by a power of their eigenvalues.
"""

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt
from scipy.sparse import csr_array

from algos.data.arrays import Arrays
from algos.data.matrices import inverse_power, pruned, row_lengths, row_shares, scaled, transposed
from algos.data.training_set import TrainingSet
from algos.data.vectors import lengths_of, unit_vectors
from algos.kernels.dense import DenseProduct, multiply
from algos.kernels.nearness import Nearness
from algos.kernels.spectrum import leading_eigenvectors
from algos.sources.base import Question, Settings, Signal, Source

_PADDING = 3
_NEAR_ITEMS = 60


class GraphFilterSettings(Settings):
    rank: int = Field(384, gt=0, le=2048)
    iterations: PositiveInt = 3
    sharpness: NonNegativeFloat = 0.5


def fit(train: TrainingSet, settings: GraphFilterSettings) -> Arrays:
    """Embed the items that more than one user has."""
    items = np.flatnonzero(train.item_counts > 1).astype(np.int32)
    counts, seen = train.item_counts[items], train.seen[:, items]
    active = row_lengths(seen) > 0
    # Added to each degree, so that tiny islands of the graph do not take the leading places.
    users = inverse_power(train.user_counts[active] + _PADDING, 0.5)
    graph = scaled(seen[active], users, inverse_power(counts + _PADDING, 0.5))
    values, vectors = leading_eigenvectors(
        graph, settings.rank, settings.iterations, train.seed, train.threads
    )
    vectors *= values ** (settings.sharpness / 2)
    directions, lengths = unit_vectors(vectors), lengths_of(vectors)
    audiences = multiply(row_shares(transposed(graph)), unit_vectors(multiply(graph, directions)))

    def for_all(known: np.ndarray) -> np.ndarray:
        spread = np.full(train.dataset.n_items, np.nan, np.float32)
        spread[items] = known
        return spread

    return {
        "items": items,
        "directions": directions,
        "coarse": unit_vectors(vectors[:, vectors.shape[1] * 3 // 4 :]),
        "lengths": for_all(lengths),
        "damping": inverse_power(train.item_counts, 0.5),
        # How well the smooth part explains an item, and how alike its users are.
        "item.smoothness": for_all(lengths**2 / counts),
        "item.cohesion": for_all(lengths_of(audiences)),
    }


def ask(fitted: Arrays, question: Question, settings: GraphFilterSettings) -> dict[str, Signal]:
    """Smooth each history over the graph; also compare directions, which ignore popularity."""
    histories, items, directions = question.histories, fitted["items"], fitted["directions"]
    lengths, damping = np.nan_to_num(fitted["lengths"]), fitted["damping"]

    def mean_direction(history: csr_array) -> Signal:
        left = unit_vectors(multiply(history[:, items], directions))
        return Signal(DenseProduct(left, directions, items), retrieves=False)

    def near(history: csr_array, space: np.ndarray) -> Signal:
        strongest = pruned(history[:, items], _NEAR_ITEMS, threads=1)
        return Signal(Nearness(strongest, space, items), retrieves=False, detailed=True)

    history = scaled(histories.weighted, columns=lengths * damping**0.5)[:, items]
    smoothed = DenseProduct(multiply(history, directions), directions, items, lengths)
    signals = {
        "": Signal(smoothed, retrieves=False),
        "direction": mean_direction(histories.weighted),
        "near": near(scaled(histories.weighted, columns=damping), directions),
        "near_coarse": near(histories.weighted, fitted["coarse"]),
    }
    if histories.dataset.ordered:
        signals["last"] = mean_direction(histories.last)
    return signals


def cost(train: TrainingSet, settings: GraphFilterSettings) -> float:
    """The sparse products, and the dense ones that keep the basis orthonormal."""
    per_round = 4 * train.seen.nnz + np.count_nonzero(train.item_counts > 1) * settings.rank / 4
    return float((settings.iterations + 1) * settings.rank * per_round)


SOURCE = Source(name="graph_filter", settings=GraphFilterSettings, fit=fit, ask=ask, cost=cost)
