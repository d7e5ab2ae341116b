"""Items that a history's items link to or are linked from: parents, children and siblings."""

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt
from scipy.sparse import hstack, vstack

from algos.data.arrays import Arrays
from algos.data.dataset import Dataset
from algos.data.matrices import identity, pruned, row_shares, scaled, summed, transposed
from algos.data.training_set import TrainingSet
from algos.kernels.sparse import SparseProduct
from algos.sources.base import Question, Settings, Signal, Source


class LinkedSettings(Settings):
    children_per_item: PositiveInt = 200
    child: NonNegativeFloat = 0.3
    sibling: NonNegativeFloat = 0.2
    grandparent: NonNegativeFloat = 0.5


def missing(dataset: Dataset, repeats: bool) -> str | None:
    """There must be at least one link."""
    linked = any((parents >= 0).any() for parents in dataset.items.links.values())
    return None if linked else "links between items"


def fit(train: TrainingSet, settings: LinkedSettings) -> Arrays:
    """Split each parent's weight among its children by their popularity."""
    n_items = train.dataset.n_items
    links = np.stack(list(train.dataset.items.links.values()))
    column, child = np.nonzero((links >= 0) & (links != np.arange(n_items)))
    parents = summed(child, links[column, child], 1, (n_items, n_items))
    children = row_shares(transposed(scaled(parents, rows=1 + train.item_counts)))
    children = pruned(children, settings.children_per_item, train.threads)
    return {"parents": parents, "itself_and_children": vstack([identity(n_items), children], "csr")}


def ask(fitted: Arrays, question: Question, settings: LinkedSettings) -> dict[str, Signal]:
    """A parent counts 1, and other relatives what the settings say."""
    history, right = question.histories.weighted, fitted["itself_and_children"]
    parents = history @ fitted["parents"]
    ancestors = parents + settings.grandparent * (parents @ fitted["parents"])
    families = settings.child * history + settings.sibling * parents
    return {
        "": Signal(SparseProduct(hstack([ancestors, families], "csr"), right)),
        "parent": Signal(SparseProduct(history, fitted["parents"]), retrieves=False),
    }


SOURCE = Source(name="linked", settings=LinkedSettings, fit=fit, ask=ask, missing=missing)
