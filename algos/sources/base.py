"""What a source is: settings, a `fit` that gives named arrays, and an `ask` that gives signals."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from pydantic import BaseModel, ConfigDict, PositiveFloat
from scipy.sparse import csr_array

from algos.data.arrays import Arrays
from algos.data.candidates import Candidates, PairScores
from algos.data.dataset import Dataset
from algos.data.histories import Histories
from algos.data.training_set import Journal, TrainingSet
from algos.kernels.sparse import SparseProduct


class Settings(BaseModel):
    """The settings that every source has."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    enabled: bool | None = None  # None: on wherever the data supports it and it is worth its time
    days: PositiveFloat | None = None  # learn only from this many of the newest days


class Scorer(Protocol):
    """Answers the two questions for one block of queries, as `SparseProduct` does."""

    def top(
        self, k: int, skip: csr_array | None = None, prior: np.ndarray | None = None
    ) -> Candidates:
        """Return each query's k best items outside `skip`, with scores times `prior`."""

    def pairs(self, wanted: Candidates) -> PairScores:
        """Score the given items of each query."""


@dataclass(frozen=True)
class Signal:
    """One way in which a source scores items. The one with the suffix "" is its own list."""

    scorer: Scorer
    retrieves: bool = True  # whether its best items join the candidates, or it only scores them
    detailed: bool = False  # whether its largest contribution and their count are features too
    listed: bool = False  # whether it has a candidate list of its own, as the source's own has


@dataclass(frozen=True)
class Question:
    """A block of histories, and what a source has to answer it with."""

    histories: Histories
    fitted: Mapping[str, Arrays]  # by source
    signals: Mapping[str, Signal]  # those of the sources that were asked before

    def product(self, signal: str) -> SparseProduct:
        """Return the matrices behind an earlier signal, to build on them."""
        scorer = self.signals[signal].scorer
        assert isinstance(scorer, SparseProduct)
        return scorer


def _no_arrays(*_: object) -> Arrays:
    return {}


def _nothing(*_: object) -> None:
    return None


@dataclass(frozen=True, kw_only=True)
class Source:
    """A registered algorithm.

    `ask` returns signals by suffix: "" is named after the source, and "x" is "source.x". The
    names depend on the dataset's columns alone, never on the block or the hold-out. A fitted array
    named "item.x" holds one value per item and becomes a feature.
    """

    name: str
    settings: type[Settings] = Settings
    fit: Callable[[TrainingSet, Any], Arrays] = _no_arrays
    # A slow first fit, made once on the rows that every hold-out sees. `fit` goes on from it.
    pretrain: Callable[[TrainingSet, Any, Journal], Arrays] | None = None
    ask: Callable[[Arrays, Question, Any], dict[str, Signal]]
    # Given the dataset, and whether seen items can be answers: what it needs and lacks, if any.
    missing: Callable[[Dataset, bool], str | None] = _nothing
    depends_on: tuple[str, ...] = ()  # sources whose arrays or signals it reads
    # Multiply-adds for one fit. A source that states them stays only if a hold-out gains enough.
    cost: Callable[[TrainingSet, Any], float | None] = _nothing
    neural: bool = False  # whether it needs PyTorch
    has_list: bool = True  # False for a feature, which only scores the others' candidates
    fingerprint: str = ""  # a hash of any code or file of the user's that it reads

    @property
    def states_cost(self) -> bool:
        """Whether it has a `cost`."""
        return self.cost is not _nothing

    @property
    def is_slow(self) -> bool:
        """Whether a fit takes far longer than counting does."""
        return self.states_cost or self.pretrain is not None
