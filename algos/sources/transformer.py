"""A transformer's chance for each item to come next. Without an order, to be in the same set."""

from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

import numpy as np
from scipy.sparse import csr_array

from algos.data.arrays import Arrays
from algos.data.candidates import Candidates, PairScores
from algos.data.matrices import pruned
from algos.data.training_set import Journal, TrainingSet
from algos.data.vectors import centred_directions
from algos.kernels.dense import DenseProduct
from algos.kernels.nearness import Nearness
from algos.kernels.product import in_lanes, product
from algos.neural.inputs import sequences_of
from algos.neural.settings import TrainingSettings
from algos.parallel import blocks
from algos.sources.base import Question, Settings, Signal, Source

_SHIFT = 40  # makes the log of every chance that matters positive
_NEAR_ITEMS = 32
_SCORES_AT_ONCE = 4_000_000


class TransformerSettings(Settings, TrainingSettings):
    enabled: bool | None = False  # `blend --best` switches it on


def _fitting() -> ModuleType:
    """It imports PyTorch, which may be absent."""
    return import_module("algos.neural.fitting")


def pretrain(train: TrainingSet, settings: TransformerSettings, journal: Journal) -> Arrays:
    """Train from nothing."""
    return _fitting().pretrained(train, settings, journal)


def fit(train: TrainingSet, settings: TransformerSettings) -> Arrays:
    """Go on training on this fold's rows."""
    fitted = _fitting().finished(train, settings, train.pretrained["transformer"])
    vectors = fitted["weights.own"]
    return fitted | {
        "vectors": np.column_stack([vectors, np.ones(len(vectors), np.float32)]),
        "directions": centred_directions(vectors, vectors),
    }


@dataclass(frozen=True)
class _Chances:
    """`logs` scores each chance's log plus `_SHIFT`."""

    logs: DenseProduct

    def top(
        self, k: int, skip: csr_array | None = None, prior: np.ndarray | None = None
    ) -> Candidates:
        found = self.logs.top(k, skip, None if prior is None else np.sign(prior))
        chances = np.exp(found.scores - _SHIFT)
        return found.rescored(chances if prior is None else chances * prior[found.items])

    def pairs(self, wanted: Candidates) -> PairScores:
        return PairScores(np.exp(self.logs.pairs(wanted).total - _SHIFT))


def _log_sum_exp(scores: np.ndarray) -> np.ndarray:
    """SciPy's makes several more passes."""
    largest = scores.max(axis=1, keepdims=True)
    return largest[:, 0] + np.log(np.exp(scores - largest).sum(axis=1))


def ask(fitted: Arrays, question: Question, settings: TransformerSettings) -> dict[str, Signal]:
    """Give the softmax over all items, and the nearness to the history in the model's space."""
    histories, vectors = question.histories, fitted["weights.own"]
    states = _fitting().states_of(fitted, settings, sequences_of(histories), len(histories))
    columns, items = in_lanes(vectors.T), np.arange(len(vectors), dtype=np.int32)
    totals = [
        _log_sum_exp(product(states[own], columns)[:, : len(items)])
        for own in blocks(len(states), 1 + _SCORES_AT_ONCE // len(items))
    ]
    left = np.column_stack([states, _SHIFT - np.concatenate(totals)]).astype(np.float32)
    near = Nearness(pruned(histories.recent, _NEAR_ITEMS, threads=1), fitted["directions"], items)
    return {
        "": Signal(_Chances(DenseProduct(left, fitted["vectors"], items)), detailed=True),
        "near": Signal(near, retrieves=False, detailed=True),
    }


SOURCE = Source(
    name="transformer",
    settings=TransformerSettings,
    pretrain=pretrain,
    fit=fit,
    ask=ask,
    neural=True,
)
