"""EASE (Steck, 2019): regress every item on all the others, in closed form."""

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from algos.data.arrays import Arrays
from algos.data.matrices import summed, transposed
from algos.data.training_set import TrainingSet
from algos.kernels.sparse import SparseProduct, pruned_product
from algos.kernels.spectrum import positive_definite_inverse
from algos.sources.base import Question, Settings, Signal, Source

MOST_ITEMS = 20_000


class EaseSettings(Settings):
    regularization: PositiveFloat = 300.0
    items: int = Field(3000, gt=0, le=MOST_ITEMS)  # the most popular; cost is cubic in it
    neighbours: PositiveInt = 400


def _modelled(train: TrainingSet, settings: EaseSettings) -> np.ndarray:
    popular = np.argsort(-train.item_counts, kind="stable")[: settings.items]
    return np.sort(popular[train.item_counts[popular] > 0])


def fit(train: TrainingSet, settings: EaseSettings) -> Arrays:
    """B = I - P / diag(P) with P = (X^T X + regularization I)^-1; keep each row's largest."""
    items = _modelled(train, settings)
    seen = train.seen[:, items]
    gram = pruned_product(transposed(seen), seen, len(items), train.threads).toarray()
    gram[np.diag_indices_from(gram)] += settings.regularization
    weights = positive_definite_inverse(gram)
    weights /= -np.diag(weights)
    np.fill_diagonal(weights, 0)
    first_kept = max(len(items) - settings.neighbours, 0)
    sizes = np.abs(weights)
    floors = np.partition(sizes, first_kept, axis=1)[:, first_kept, None] if len(items) else 0
    rows, columns = np.nonzero((sizes >= floors) & (sizes > 0))
    shape = (train.dataset.n_items,) * 2
    return {"weights": summed(items[rows], items[columns], weights[rows, columns], shape)}


def ask(fitted: Arrays, question: Question, settings: EaseSettings) -> dict[str, Signal]:
    """Apply the regressions to the history."""
    return {"": Signal(SparseProduct(question.histories.weighted, fitted["weights"]))}


def cost(train: TrainingSet, settings: EaseSettings) -> float:
    """The inverse, which BLAS does several times faster than a sparse pass."""
    return len(_modelled(train, settings)) ** 3 / 4


SOURCE = Source(name="ease", settings=EaseSettings, fit=fit, ask=ask, cost=cost)
