"""The default ranker: a small network, and LightGBM trees that fit what it leaves."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import numpy as np

from algos.arrays import Arrays
from algos.parallel import ordered_map
from blending.boosting import Booster
from blending.forest import Forest
from blending.network import Network, Trainer
from blending.sampling import Sample

_NETWORK_RATE = 7e-3
_TREE_RATE = 0.13
_TREE_FEATURES = 56
# Training that goes on from a trained model takes smaller steps, so as not to undo it.
_CARRYING_ON = 0.3


@dataclass(frozen=True)
class Model:
    """Its score is the sum of the two parts' scores: a log-odds, up to a constant per query."""

    network: Network
    forest: Forest

    def predict(self, table: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Score each column of `table`, in which the model's feature f is row rows[f]."""
        return self.network.predict(table, rows) + self.forest.predict(table, rows)

    def arrays(self) -> Arrays:
        """Return everything about the model as named arrays."""
        return asdict(self.network) | asdict(self.forest)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Model":
        """Undo `arrays`."""
        network, forest = (
            [arrays[each.name] for each in fields(part)] for part in (Network, Forest)
        )
        return cls(Network(*network), Forest(*forest))


@dataclass(frozen=True)
class Training:
    """Rows to learn from. `track` passes steps through, given a label and their number."""

    samples: Sequence[Sample]
    seed: int
    threads: int
    track: Callable[[Iterable[Any], str, int], Iterable[Any]]

    def _scores(self, part: Network | Forest | Model) -> np.ndarray:
        rows = np.arange(len(self.samples[0].table.names))
        scores = ordered_map(
            lambda sample: part.predict(sample.table.features, rows), self.samples, self.threads
        )
        return np.concatenate(list(scores))

    def _network(
        self, network: Network, beside: np.ndarray | float, epochs: int, pace: float
    ) -> Network:
        trainer = Trainer(network, self.samples, beside, self.threads)
        steps = trainer.train(epochs, pace * _NETWORK_RATE, np.random.default_rng([self.seed, 1]))
        list(self.track(steps, "Training the network", epochs))
        return trainer.network

    def _forest(self, network: Network, start: np.ndarray, trees: int, pace: float) -> Forest:
        features = network.strongest_features(_TREE_FEATURES)
        booster = Booster(self.samples, features, start, pace * _TREE_RATE, self.seed, self.threads)
        list(self.track(booster.grow(trees), "Growing trees", trees))
        return booster.forest()

    def new_model(self, epochs: int, trees: int) -> Model:
        """Train the network, then grow trees on its errors."""
        untrained = Network.untrained(self.samples, np.random.default_rng([self.seed, 0]))
        network = self._network(untrained, 0.0, epochs, 1)
        return Model(network, self._forest(network, self._scores(network), trees, 1))

    def continued(self, model: Model, epochs: int, trees: int = 0) -> Model:
        """Train a model's network further beside its trees, then add trees if asked."""
        network = self._network(model.network, self._scores(model.forest), epochs, _CARRYING_ON)
        model = replace(model, network=network)
        if not trees:
            return model
        more = self._forest(network, self._scores(model), trees, _CARRYING_ON)
        return replace(model, forest=model.forest + more)
