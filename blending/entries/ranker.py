"""Learn from a few users' answers how to rank pooled items."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from blending.boosting import Booster
from blending.model import Model
from blending.network import Network, Trainer
from blending.sampling import Sample
from blending.table import Table

_NETWORKS, _EPOCHS, _NETWORK_RATE = 3, 8, 5e-3
_TREES, _TREE_RATE = 150, 0.08
# With answers for this many users, the model and the plain vote count alike.
_EVEN_TRUST = 100


@dataclass(frozen=True)
class Ranker:
    """The mean of networks and trees, which err differently, drawn towards the plain vote."""

    model: Model
    trust: float

    @classmethod
    def learn(cls, samples: Sequence[Sample], seed: int) -> "Ranker":
        """Fit both parts apart, on one thread."""
        random = np.random.default_rng(seed)
        untrained = [Network.untrained(samples, random) for _ in range(_NETWORKS)]
        trainer = Trainer(untrained[0], samples, 0.0, 1)
        networks = [
            [*trainer.train(each, _EPOCHS, _NETWORK_RATE, random)][-1] for each in untrained
        ]
        features = np.arange(len(samples[0].table.names))
        start = np.zeros(sum(len(sample.labels) for sample in samples), np.float32)
        booster = Booster(samples, features, start, _TREE_RATE, seed, 1)
        list(booster.grow(_TREES))
        n_users = sum(sample.n_queries for sample in samples)
        return cls(
            Model(Network.merged(networks), booster.forest()), n_users / (n_users + _EVEN_TRUST)
        )

    def scores(self, table: Table) -> np.ndarray:
        """Return a log-odds for each item, up to a constant per user."""
        learned = self.model.predict(table.features, np.arange(len(table.names))) / 2
        return self.trust * learned + (1 - self.trust) * np.log(table.candidates.scores)
