"""The user's own items, by count and recency, where an item can be an answer twice."""

from algos.arrays import Arrays
from algos.dataset import Dataset
from algos.kernels.sparse import SparseProduct
from algos.matrices import identity
from algos.sources.base import Question, Settings, Signal, Source


def lacks(dataset: Dataset, repeats: bool) -> str | None:
    """It has nothing to offer where seen items are never answers."""
    return None if repeats else "repeats"


def ask(fitted: Arrays, question: Question, settings: Settings) -> dict[str, Signal]:
    """Sum each item's events, which fade slowly but never to nothing."""
    histories = question.histories
    itself = identity(histories.dataset.n_items)
    worth = histories.strengths / (1 + histories.steps_back / 4)
    signals = {"": Signal(SparseProduct(histories.matrix(worth), itself))}
    if histories.dataset.ordered:
        signals["recent"] = Signal(SparseProduct(histories.recent, itself), proposes=False)
    if len(histories.dataset.kinds) > 1:
        for kind, name in enumerate(histories.dataset.kinds):
            own = histories.matrix(worth, histories.of_kind(kind))
            signals[f"by_{name}"] = Signal(SparseProduct(own, itself))
    return signals


SOURCE = Source(name="again", ask=ask, lacks=lacks)
