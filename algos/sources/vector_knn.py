"""Items whose vectors lie near those of the items in a history. It needs no interactions."""

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt
from scipy.sparse import csr_array

from algos.data.arrays import Arrays
from algos.data.dataset import Dataset
from algos.data.matrices import inverse_power, pruned, row_shares
from algos.data.training_set import TrainingSet
from algos.data.vectors import centred_directions, unit_vectors
from algos.kernels.dense import DenseProduct, multiply
from algos.kernels.nearness import Nearness
from algos.kernels.product import product
from algos.kernels.sparse import SparseProduct
from algos.parallel import blocks, ordered_map
from algos.sources.base import Question, Settings, Signal, Source

_SAMPLED_ITEMS = 4096


class VectorKnnSettings(Settings):
    items_per_user: PositiveInt = 96
    hub_damping: NonNegativeFloat = 0.75


def missing(dataset: Dataset, repeats: bool) -> str | None:
    """The organiser's vectors serve, and so do embeddings of the text."""
    return None if dataset.items.vectors else "item `vectors`, or [embeddings]"


def _density(directions: np.ndarray, train: TrainingSet) -> np.ndarray:
    """Return each item's mean nearness to a sample of the other catalogue items."""
    known = np.flatnonzero(directions[: train.dataset.n_catalogue].any(axis=1))
    sample = np.random.default_rng(train.seed).permutation(known)[:_SAMPLED_ITEMS]
    others = np.ascontiguousarray(directions[sample].T)

    def total(rows: slice) -> np.ndarray:
        cosines = np.maximum(product(directions[rows], others), 0)
        return np.square(np.square(cosines)).sum(axis=1)

    totals = np.concatenate(list(ordered_map(total, blocks(len(directions), 1024), train.threads)))
    totals[sample] -= 1
    return (np.maximum(totals, 0) + np.float32(0.01)) / np.float32(max(len(sample), 1))


def fit(train: TrainingSet, settings: VectorKnnSettings) -> Arrays:
    """Centre the vectors, and find the hubs: items that are near to everything."""
    fitted: Arrays = {}
    for name, vectors in train.dataset.items.vectors.items():
        directions = centred_directions(vectors, vectors[: train.dataset.n_catalogue])
        fitted[f"directions.{name}"] = directions
        fitted[f"item.density_of_{name}"] = _density(directions, train)
    return fitted


def ask(fitted: Arrays, question: Question, settings: VectorKnnSettings) -> dict[str, Signal]:
    """Compare with single items of the history, with its mean, and with what goes with it."""
    histories, walk = question.histories, question.product("rp3beta")
    items = np.arange(histories.dataset.n_items, dtype=np.int32)
    strongest = pruned(histories.weighted, settings.items_per_user, threads=1)
    further = SparseProduct(strongest, walk.right).top(settings.items_per_user)

    def signals(name: str) -> dict[str, Signal]:
        directions = fitted[f"directions.{name}"]
        damping = inverse_power(fitted[f"item.density_of_{name}"], settings.hub_damping)

        def near(history: csr_array) -> Nearness:
            return Nearness(history, directions, items, damping)

        def mean(history: csr_array) -> DenseProduct:
            return DenseProduct(unit_vectors(multiply(history, directions)), directions, items)

        own = {
            "": Signal(near(strongest), detailed=True),
            "mean": Signal(mean(histories.weighted), retrieves=False),
            "further": Signal(near(row_shares(further.as_sparse(len(items)))), detailed=True),
        }
        if histories.dataset.ordered:
            own["recent"] = Signal(mean(histories.recent))
        return own

    return {
        f"{name} {view}".strip() if place else view: signal
        for place, name in enumerate(histories.dataset.items.vectors)
        for view, signal in signals(name).items()
    }


SOURCE = Source(
    name="vector_knn",
    settings=VectorKnnSettings,
    fit=fit,
    ask=ask,
    missing=missing,
    depends_on=("rp3beta",),
)
