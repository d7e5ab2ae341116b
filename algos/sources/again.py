"""The user's own items, by count and recency, where an item can be an answer twice."""

import numpy as np

from algos.data.arrays import Arrays
from algos.data.dataset import Dataset
from algos.data.matrices import identity
from algos.data.training_set import TrainingSet
from algos.kernels.sparse import SparseProduct
from algos.sources.base import Question, Settings, Signal, Source


def missing(dataset: Dataset, repeats: bool) -> str | None:
    """It has nothing to offer where seen items are never answers."""
    return None if repeats else "repeats"


def fit(train: TrainingSet, settings: Settings) -> Arrays:
    """Measure how readily each item's earlier users have come back to it of late."""
    histories, events, n_items = train.histories, train.events, train.dataset.n_items
    codes = events.pair_codes(n_items)
    _, firsts, pair = np.unique(codes, return_index=True, return_inverse=True)
    returned = histories.steps > histories.steps[firsts][pair]
    # Each step that a user took after first meeting an item was a chance to come back to it.
    step_worth = np.ones(len(events)) if events.time is None else train.freshness(1 / 10)
    elapsed = np.cumsum(step_worth * (np.diff(histories.steps, prepend=0) > 0))
    chances = np.bincount(
        events.item[firsts], (elapsed[histories.newest] - elapsed)[firsts], n_items
    )
    returns = np.bincount(events.item, step_worth * returned, n_items)
    usual = returns.sum() / max(chances.sum(), 1e-9)
    rates = (returns + 1) / (chances + 1 / max(usual, 1e-9))
    return {"item.return_rate": rates.astype(np.float32)}


def ask(fitted: Arrays, question: Question, settings: Settings) -> dict[str, Signal]:
    """Sum each item's events, which fade slowly but never to nothing."""
    histories = question.histories
    itself = identity(histories.dataset.n_items)
    sample_weight = histories.strengths / (1 + histories.steps_back / 4)
    signals = {"": Signal(SparseProduct(histories.matrix(sample_weight), itself))}
    if histories.dataset.ordered:
        signals["recent"] = Signal(SparseProduct(histories.recent, itself), retrieves=False)
    if len(histories.dataset.kinds) > 1:
        for kind, name in enumerate(histories.dataset.kinds):
            own = histories.matrix(sample_weight, histories.of_kind(kind))
            signals[f"by_{name}"] = Signal(SparseProduct(own, itself))
    return signals


SOURCE = Source(name="again", fit=fit, ask=ask, missing=missing)
