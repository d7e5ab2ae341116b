"""The default ranker: a small network, and LightGBM trees that fit what it leaves."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import chain
from math import ceil
from typing import Any

import numpy as np

from algos.data.arrays import Arrays
from algos.parallel import ordered_map
from blending.rankers.boosting import Booster
from blending.rankers.forest import Forest
from blending.rankers.network import Network
from blending.rankers.sampling import TrainingRows
from blending.rankers.trainer import Trainer

_NETWORK_RATE = 7e-3
_TREE_RATE = 0.16
_TREE_FEATURES = 56
_MOST_TREE_ROWS = 1_200_000
_PLENTY_OF_ROWS = 900_000
_MOST_NETWORKS = 3
# Training that goes on from a trained model takes smaller steps, so as not to undo it.
_CONTINUED_RATE = 0.3
_MOST_SHRINKAGE, _HALF_SHRINKAGE_QUERIES = 0.55, 1200


@dataclass(frozen=True)
class Model:
    """Its score is the sum of the two parts' scores: a log-odds, up to a constant per query."""

    network: Network
    forest: Forest
    trust: float = 1.0  # below 1, the rest of the score is the log of the first feature

    def predict(self, table: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Score each column of `table`, in which the model's feature f is row rows[f]."""
        learned = self.network.predict(table, rows) + self.forest.predict(table, rows)
        if self.trust == 1:
            return learned
        fused = np.log(np.maximum(table[rows[0]], np.float32(1e-6)))
        return np.float32(self.trust) * learned + np.float32(1.2 * (1 - self.trust)) * fused

    def shrunk(self, n_queries: int) -> Model:
        """Shrink the score towards the first feature, the fused score, for few queries."""
        return replace(self, trust=1 - _MOST_SHRINKAGE / (1 + n_queries / _HALF_SHRINKAGE_QUERIES))

    def arrays(self) -> Arrays:
        """Return everything about the model as named arrays."""
        return asdict(self.network) | asdict(self.forest) | {"trust": np.array(self.trust)}


@dataclass(frozen=True)
class Training:
    """Rows to learn from. `track` passes steps through, given a label and their number."""

    samples: Sequence[TrainingRows]
    seed: int
    threads: int
    track: Callable[[Iterable[Any], str, int], Iterable[Any]]
    lightgbm: Mapping[str, Any] = field(default_factory=dict)  # the user's own settings
    networks: int | None = None

    @property
    def n_rows(self) -> int:
        """How many rows the samples hold."""
        return sum(len(sample.labels) for sample in self.samples)

    @property
    def n_queries(self) -> int:
        """How many queries have rows."""
        return sum(sample.n_queries for sample in self.samples)

    @property
    def n_networks(self) -> int:
        """A network's luck matters on few rows, where it is also cheap to average several."""
        return self.networks or min(max(_PLENTY_OF_ROWS // self.n_rows, 1), _MOST_NETWORKS)

    @property
    def usual_epochs(self) -> int:
        """More queries bear longer training before the network overfits."""
        return min(max(self.n_queries // 4500, 8), 16)

    def _scores(self, part: Network | Forest | Model) -> np.ndarray:
        rows = np.arange(len(self.samples[0].table.features))
        scores = ordered_map(
            lambda sample: part.predict(sample.table.values, rows), self.samples, self.threads
        )
        return np.concatenate(list(scores))

    def _trained(
        self,
        networks: Sequence[Network],
        init_scores: np.ndarray | float,
        epochs: int,
        rate_scale: float,
    ) -> Network:
        """Train each network, and return their mean."""
        trainer = Trainer(networks[0], self.samples, init_scores, self.threads)
        random, rate = np.random.default_rng([self.seed, 1]), rate_scale * _NETWORK_RATE
        rounds = (trainer.train(each, epochs, rate, random, self.threads) for each in networks)
        networks_by_epoch = self.track(
            chain(*rounds), "Training the network", epochs * len(networks)
        )
        return Network.merged(list(networks_by_epoch)[epochs - 1 :: epochs])

    def _forest(
        self, model: Network | Model, network: Network, trees: int, rate_scale: float
    ) -> Forest:
        """Grow trees on what a model leaves, from the features that its network leans on."""
        features = network.strongest_features(_TREE_FEATURES)
        rows = np.arange(len(self.samples[0].table.features))

        def narrowed(number: int) -> tuple[TrainingRows, np.ndarray]:
            sample, random = self.samples[number], np.random.default_rng([self.seed, 2, number])
            table, scores = sample.table, model.predict(sample.table.values, rows)
            entries, chances = sample.hard_negatives(scores, random)
            table = table.narrowed(features).take(entries)
            narrow = replace(sample, table=table, labels=sample.labels[entries], chances=chances)
            return narrow, scores[entries]

        some = range(0, len(self.samples), ceil(self.n_rows / _MOST_TREE_ROWS))
        samples, scores = zip(*ordered_map(narrowed, some, self.threads), strict=True)
        settings = {"learning_rate": _TREE_RATE, "seed": self.seed, **self.lightgbm}
        settings |= {
            "learning_rate": rate_scale * settings["learning_rate"],
            "num_threads": self.threads,
        }
        booster = Booster(samples, np.concatenate(scores), settings)
        list(self.track(booster.grow(trees), "Growing trees", trees))
        return booster.forest().rewired(features)

    def new_network(self, epochs: int) -> Network:
        """Train a network from nothing."""
        random = np.random.default_rng([self.seed, 0])
        first = Network.untrained(self.samples, random)
        untrained = [first, *(first.redrawn(random) for _ in range(self.n_networks - 1))]
        return self._trained(untrained, 0.0, epochs, 1)

    def new_model(self, epochs: int, trees: int) -> Model:
        """Train the network, then grow trees on its errors."""
        network = self.new_network(epochs)
        return Model(network, self._forest(network, network, trees, 1))

    def continued(self, model: Model, epochs: int, trees: int = 0) -> Model:
        """Train a model's network further beside its trees, then add trees if asked."""
        network = self._trained(
            [model.network], self._scores(model.forest), epochs, _CONTINUED_RATE
        )
        model = Model(network, model.forest)
        if not trees:
            return model
        return replace(
            model, forest=model.forest + self._forest(model, network, trees, _CONTINUED_RATE)
        )

    def refitted(self, model: Model, epochs: int, trees: int) -> Model:
        """Bring in rows that a model has not seen: from nothing if that is cheap."""
        if self.n_networks > 1:
            return self.new_model(epochs, trees)
        return self.continued(model, ceil(epochs / 4))
