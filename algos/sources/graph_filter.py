"""A low-pass filter on the normalised user-item graph, after GF-CF (Shen et al., 2021).

GF-CF adds a linear filter to an ideal one. Here `rp3beta` plays the linear part in the blend,
and this source weights the smoothest eigenvectors by a power of their eigenvalues.
"""

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt
from scipy.sparse import csr_array

from algos.arrays import Arrays
from algos.corpus import Corpus
from algos.kernels.dense import DenseProduct, multiply
from algos.matrices import inverse_power, row_lengths, scaled, transposed
from algos.parallel import blocks, ordered_map
from algos.sources.base import Question, Settings, Signal, Source


class GraphFilterSettings(Settings):
    rank: PositiveInt = 256
    iterations: PositiveInt = 4
    sharpness: NonNegativeFloat = 2.0


def _eigenvectors(
    graph: csr_array, settings: GraphFilterSettings, corpus: Corpus
) -> tuple[np.ndarray, np.ndarray]:
    """Approximate the leading eigenpairs of graph.T @ graph by subspace iteration."""
    back, rank = transposed(graph), min(settings.rank, *graph.shape)

    def smooth(basis: np.ndarray, times: int) -> np.ndarray:
        def smooth_columns(block: slice) -> np.ndarray:
            part = basis[:, block]
            for _ in range(times):
                part = multiply(back, multiply(graph, part))
            return part

        return np.hstack(list(ordered_map(smooth_columns, blocks(rank, 64), corpus.threads)))

    basis = np.random.default_rng(corpus.seed).standard_normal((graph.shape[1], rank), np.float32)
    for _ in range(settings.iterations):
        basis = smooth(basis, 2)
        energies, axes = np.linalg.eigh((basis.T @ basis).astype(np.float64))
        alive = energies > 1e-6 * energies.max(initial=0)
        basis = basis @ (axes * inverse_power(energies * alive, 0.5)).astype(np.float32)
    values, axes = np.linalg.eigh(basis.T @ smooth(basis, 1))
    return np.maximum(values, 0), basis @ axes


def fit(corpus: Corpus, settings: GraphFilterSettings) -> Arrays:
    """Embed the items that more than one user has."""
    items = np.flatnonzero(corpus.item_counts > 1).astype(np.int32)
    damping = inverse_power(corpus.item_counts[items], 0.5)
    graph = corpus.seen[:, items]
    # Added to each degree, so that tiny islands of the graph do not take the leading places.
    graph = scaled(
        graph,
        inverse_power(corpus.user_counts + 3, 0.5),
        inverse_power(corpus.item_counts[items] + 3, 0.5),
    )
    values, vectors = _eigenvectors(graph[row_lengths(graph) > 0], settings, corpus)
    vectors *= values ** (settings.sharpness / 2)
    return {
        "items": items,
        "vectors": vectors,
        "damping": damping,
        "directions": vectors * inverse_power(np.linalg.norm(vectors, axis=1), 1)[:, None],
    }


def ask(fitted: Arrays, question: Question, settings: GraphFilterSettings) -> dict[str, Signal]:
    """Smooth each history over the graph, and compare directions for a view without popularity."""
    histories, items = question.histories, fitted["items"]
    vectors, directions = fitted["vectors"], fitted["directions"]

    def mean_direction(history: csr_array) -> Signal:
        left = multiply(history[:, items], directions)
        left *= inverse_power(np.linalg.norm(left, axis=1), 1)[:, None]
        return Signal(DenseProduct(left, directions, items), proposes=False)

    history = scaled(histories.weighted[:, items], columns=fitted["damping"] ** 0.5)
    signals = {
        "": Signal(DenseProduct(multiply(history, vectors), vectors, items), proposes=False),
        "direction": mean_direction(histories.weighted),
    }
    if histories.dataset.ordered:
        signals["last"] = mean_direction(histories.last)
    return signals


def cost(corpus: Corpus, settings: GraphFilterSettings) -> float:
    """The sparse products, and the dense ones that keep the basis orthonormal."""
    per_round = 4 * corpus.seen.nnz + np.count_nonzero(corpus.item_counts > 1) * settings.rank / 4
    return float((settings.iterations + 1) * settings.rank * per_round)


SOURCE = Source(name="graph_filter", settings=GraphFilterSettings, fit=fit, ask=ask, cost=cost)
