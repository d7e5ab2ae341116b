"""Fit a ranker of shown rows: the mean of a network and trees, or annealed weights."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from algos.parallel import ordered_map
from algos.trees import using_lightgbm
from blending.features.table import UNKNOWN, FeatureTable
from blending.rankers.anneal import anneal
from blending.rankers.boosting import FIXED_SETTINGS, Booster
from blending.rankers.forest import Forest
from blending.rankers.group_ranker import GroupRanker
from blending.rankers.loss import Softmax
from blending.rankers.model import Model, Training
from blending.requests.experiment import RequestExperiment
from blending.requests.labelled import Labelled
from submissions.evaluation.metrics import Metric

FEW_REQUESTS = 5000  # below it, trees are shallow and random, and no feature is dropped
_SHALLOW = {
    "num_leaves": 8,
    "learning_rate": 0.04,
    "min_data_in_leaf": 20,
    "lambda_l2": 5.0,
    "feature_fraction": 0.3,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "extra_trees": True,
}
_DEEP = {
    "num_leaves": 31,
    "learning_rate": 0.06,
    "min_data_in_leaf": 50,
    "lambda_l2": 10.0,
    "feature_fraction": 0.25,
}
_SCOUT_TREES, _SCOUT_RATE, _SCOUT_ROWS = 50, 0.2, 300_000
_LEAST_SPREAD = 0.3
_ANNEALED_DEPTH = 50  # for a metric with no cut-off


@dataclass(frozen=True)
class RankerFitter:
    """Sizes follow the number of requests."""

    experiment: RequestExperiment

    def _gains(self, rows: Labelled) -> np.ndarray:
        if not self.experiment.requests.is_graded:
            return rows.labels > 0
        if self.experiment.metric.gain == "exponential":
            return np.exp2(np.minimum(rows.labels, 20)) - np.float32(1)
        return rows.labels / np.float32(rows.labels[rows.labels > 0].mean())

    def _settings(self, rows: Labelled, **changes: Any) -> dict[str, Any]:
        own = self.experiment
        usual = _SHALLOW if len(rows) < FEW_REQUESTS else _DEEP
        fixed = {"seed": own.seed, "num_threads": own.executor.threads}
        return FIXED_SETTINGS | usual | own.settings.lightgbm.chosen | fixed | changes

    def _listwise(self, rows: Labelled, used: np.ndarray, trees: int, **changes: Any) -> Forest:
        narrow = replace(rows, table=rows.table.narrowed(used))
        sample = narrow.training_rows(self._gains(rows))
        booster = Booster([sample], np.zeros(len(sample.labels)), self._settings(rows, **changes))
        list(self.experiment.executor.track(booster.grow(trees), "Growing trees", trees))
        return booster.forest().rewired(used)

    def _weights(self, rows: Labelled) -> np.ndarray | None:
        """Where lists were thinned, a row that was not chosen stands for those left out too."""
        if not self.experiment.split.thins:
            return None
        chosen = rows.lists.reduce(np.add, rows.labels)
        shown, kept = self.experiment.requests.sizes[rows.ids] - chosen, rows.lists.lengths - chosen
        return np.where(rows.labels > 0, 1, rows.lists.spread(shown / np.maximum(kept, 1)))

    def pointwise(self, rows: Labelled, used: np.ndarray, trees: int, **changes: Any) -> Forest:
        """Fit each row's label by itself, so that requests with no order count too."""
        settings = self._settings(rows, **changes)
        with using_lightgbm() as lightgbm:
            data = lightgbm.Dataset(
                rows.table.values[used].T, rows.labels, weight=self._weights(rows), params=settings
            )
            text = lightgbm.train(settings, data, trees).model_to_string()
        return Forest.from_lightgbm(text).rewired(used)

    def useful_features(self, rows: Labelled) -> np.ndarray:
        """Keep the features whose shuffling hurts quick trees on requests that they did not see."""
        features, random = rows.table.features, np.random.default_rng([self.experiment.seed, 21])
        every = np.arange(len(features))
        if np.count_nonzero(rows.has_order) < FEW_REQUESTS:
            return every
        drawn = rows.has_order & (random.random(len(rows)) < _SCOUT_ROWS / len(rows.labels))
        late = rows.ids > np.quantile(rows.ids[drawn], 0.7)
        scout = self._listwise(
            rows.where(drawn & ~late), every, _SCOUT_TREES, learning_rate=_SCOUT_RATE
        )
        held = rows.where(drawn & late)
        loss, values = Softmax.of([held.training_rows(self._gains(held))]), held.table.values
        views = defaultdict(list)  # of one quantity, such as a count and its rank
        for row, feature in enumerate(features):
            views[feature.subject or feature.name].append(row)
        order, tried = random.permutation(values.shape[1]), np.unique(scout.features)
        families = [own for own in views.values() if np.isin(own, tried).any()]
        values, places = values[tried], np.minimum(np.searchsorted(tried, every), len(tried) - 1)

        def loss_without(family: list[int]) -> float:
            mixed, own = values.copy(), np.isin(tried, family)
            mixed[own] = values[own][:, order]
            return float(loss.value(scout.predict(mixed, places)).sum())

        losses = ordered_map(loss_without, [[], *families], self.experiment.executor.threads)
        whole, *others = losses
        kept = [
            row for own, lost in zip(families, others, strict=True) if lost > whole for row in own
        ]
        return np.sort(kept) if kept else every

    def model(self, rows: Labelled, used: np.ndarray) -> GroupRanker:
        """The trees read the `used` features. The network, which noise troubles less, reads all."""
        own, few = self.experiment, len(rows) < FEW_REQUESTS
        trees = own.settings.trees or (int(np.clip(len(rows), 100, 600)) if few else 300)
        sample = rows.training_rows(self._gains(rows))
        training = Training(
            [sample],
            own.seed,
            own.executor.threads,
            own.executor.track,
            networks=own.settings.networks,
        )
        network = training.new_network(own.settings.epochs or training.usual_epochs)
        # What never varied has kept its random first weights, and may well vary in the targets.
        varies = np.array(
            [(own < own.max()).any(where=own > UNKNOWN) for own in sample.table.values]
        )
        network = replace(
            network,
            scaling=np.where(varies[:, None], network.scaling, np.array([1, 0, 0], np.float32)),
        )
        forest, members = self._listwise(rows, used, trees), 2
        every = np.arange(len(network.scaling))
        if few or own.requests.is_graded:
            squared = self.pointwise(rows, used, trees, objective="l2")
            wanted, spread = (
                rows.lists.centred(each.predict(rows.table.values, every)).std()
                for each in (forest, squared)
            )
            forest, members = forest + squared.rewired(every, wanted / max(spread, 1e-9)), 3
        network = replace(network, last=network.last / np.float32(members))
        model = Model(network, forest.rewired(every, 1 / members))
        return GroupRanker(method="lightgbm", model=model, features=rows.table.features)

    def annealed(self, rows: Labelled) -> GroupRanker:
        """Weigh the features' ranks. A rank that speaks against a row is turned over first."""
        own, ranks = self.experiment, rows.table.where(lambda feature: feature.kind == "share")
        spread = ranks.values.std(axis=1)  # a rank that nearly always ties would get any weight
        ranks = ranks.narrowed(np.flatnonzero(spread >= _LEAST_SPREAD * spread.max()))
        surprise, shares = rows.lists.centred(rows.labels), ranks.values - np.float32(0.5)
        gram = (shares @ shares.T).astype(float)
        gram += np.eye(len(gram)) * (1 + 0.01 * gram.diagonal())
        signs = np.where(np.linalg.solve(gram, shares @ surprise) < 0, -1, 1).astype(np.float32)
        turned = FeatureTable(ranks.candidates, ranks.features, signs[:, None] * shares)
        sample = replace(rows, table=turned).training_rows(surprise > 0)
        metric = own.metric if own.metric.k else Metric("ndcg", _ANNEALED_DEPTH)
        random = np.random.default_rng([own.seed, 22])
        weights = anneal([sample], metric, own.settings.anneal_steps, random)[0]
        signed = zip(weights.items(), signs.tolist(), strict=True)
        weights = {name: sign * weight for (name, weight), sign in signed if weight}
        return GroupRanker(method="anneal", weights=weights, features=rows.table.features)
