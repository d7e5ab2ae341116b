"""Learn from a few users' answers how to rank pooled items."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from blending.ensemble.features import votes_in
from blending.ensemble.votes import weighted_sum
from blending.features.table import FeatureTable
from blending.rankers.boosting import Booster
from blending.rankers.forest import Forest
from blending.rankers.model import Model, Training
from blending.rankers.sampling import TrainingRows
from blending.retrieval.fusion import mixture_weights

# A key has far fewer answers than the hold-outs have, so every part is kept from learning much.
_EPOCHS, _TREES_ON_NETWORK, _TREES = 4, 5, 250
_TREE_SETTINGS = {
    "learning_rate": 0.06,
    "num_leaves": 8,
    "min_data_in_leaf": 40,
    "lambda_l2": 20,
    "feature_fraction": 0.2,
    "max_bin": 31,
}
# With answers for this many users, the models and the weighted vote count alike.
_EVEN_TRUST = 100


@dataclass(frozen=True)
class Ranker:
    """The mean of two models that err differently, drawn towards a vote with learned weights."""

    model: Model  # the kind that `blend` learns: mostly networks
    forest: Forest
    weights: np.ndarray
    trust: float

    @classmethod
    def learn(cls, samples: Sequence[TrainingRows], seed: int) -> Ranker:
        """Fit the parts apart, on one thread."""
        training = Training(samples, seed, 1, lambda steps, *_: steps)
        votes = np.hstack([votes_in(sample.table) for sample in samples])
        evidence = votes[:, np.concatenate([sample.labels for sample in samples])]
        n_users = sum(sample.n_queries for sample in samples)
        return cls(
            training.new_model(_EPOCHS, _TREES_ON_NETWORK),
            _forest(samples, seed),
            mixture_weights(evidence, votes.sum(axis=1), np.ones(evidence.shape[1]))[1],
            n_users / (n_users + _EVEN_TRUST),
        )

    def scores(self, table: FeatureTable) -> np.ndarray:
        """Return a log-odds for each item, up to a constant per user."""
        rows = np.arange(len(table.features))
        learned = sum(part.predict(table.values, rows) for part in (self.model, self.forest)) / 2
        voted = np.log(weighted_sum(self.weights, votes_in(table)))
        return self.trust * learned + (1 - self.trust) * voted


def _forest(samples: Sequence[TrainingRows], seed: int) -> Forest:
    start = np.zeros(sum(len(sample.labels) for sample in samples), np.float32)
    booster = Booster(samples, start, _TREE_SETTINGS | {"seed": seed, "num_threads": 1})
    list(booster.grow(_TREES))
    return booster.forest()
