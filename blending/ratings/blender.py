"""Blend rating models: signed linear weights for each group, then trees on what they leave."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from algos.data.arrays import taken
from algos.ratings.model import Scale
from algos.trees import using_lightgbm
from blending.groups import GROUPS
from blending.rankers.forest import Forest

INTERCEPT = "intercept"

# In squared spreads. Models' predictions differ little, so few rows cannot tell them apart; this
# keeps all users' weights near a first guess, and a group's near all users', until they can.
_PULL = 40.0
# In that guess, a model whose squared error is larger by this much weighs 1/e as much.
_SOFTNESS = 0.02
_TREE_SETTINGS = {
    "objective": "l2",
    "learning_rate": 0.04,
    "num_leaves": 15,
    "min_data_in_leaf": 100,
    "lambda_l2": 100.0,
    "feature_fraction": 0.5,
    "max_bin": 63,
    "boost_from_average": False,
    "deterministic": True,
    "force_col_wise": True,
    "use_missing": False,
    "verbosity": -1,
}
_FEWEST_TREE_ROWS = 250
_PATIENCE = 30


@dataclass(frozen=True, kw_only=True)
class RatingRows:
    """Rows to rate, with what each model predicts for them and what is known around them."""

    users: np.ndarray
    groups: np.ndarray  # positions in GROUPS
    predictions: dict[str, np.ndarray]  # by model, each inside the scale
    context: dict[str, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.users)

    def take(self, rows: np.ndarray | slice) -> Self:
        """Return the rows that a mask, a slice or an array of positions selects."""
        return taken(self, rows)


@dataclass(frozen=True, kw_only=True)
class RatingRanker:
    """A group's blend: an intercept and a weight per model, in the ratings' unit, then trees."""

    method: str
    weights: Mapping[str, float]
    forest: Forest | None = None


@dataclass(frozen=True, kw_only=True)
class RatingBlender:
    """Learns and applies one ranker per group."""

    scale: Scale
    method: str = "lightgbm"
    steps: int = 300
    trees: int = 400
    seed: int = 0
    lightgbm: Mapping[str, Any] = field(default_factory=dict)  # the user's own settings

    def predict(self, rankers: Mapping[str, RatingRanker], rows: RatingRows) -> np.ndarray:
        """Return a finite rating inside the scale for each row, by its group's ranker."""
        predicted = np.zeros(len(rows))
        for group in np.unique(rows.groups):
            members = rows.groups == group
            ranker, own = rankers[GROUPS[group]], rows.take(members)
            values = _linear(ranker.weights, own)
            if ranker.forest is not None:
                table = self._features(own, values)
                left = ranker.forest.predict(table, np.arange(len(table)))
                values = values + self.scale.spread * left.astype(np.float64)
            predicted[members] = values
        return np.clip(predicted, self.scale.low, self.scale.high)

    def learn(
        self, rows: RatingRows, ratings: np.ndarray, groups: tuple[str, ...]
    ) -> dict[str, RatingRanker]:
        """Return a ranker for each of `groups`; one with no rows gets that of all users.

        The groups share one set of trees, which learns from their rows alone.
        """
        table = np.array([np.ones(len(rows)), *map(self._standard, rows.predictions.values())]).T
        targets = self._standard(ratings)
        overall = _ridge(table, targets, _first_guess(table, targets))
        linear, rankers = table @ overall, {}
        for group in groups:
            own = rows.groups == GROUPS.index(group)
            weights = self._anneal(table[own], targets[own], overall)
            linear[own] = table[own] @ weights
            named = self._in_rating_units(weights, list(rows.predictions))
            rankers[group] = RatingRanker(method=self.method, weights=named)
        if self.method == "anneal":
            return rankers
        used = np.isin(rows.groups, [GROUPS.index(group) for group in groups])
        in_units = linear[used] * self.scale.spread + self.scale.mean
        features = self._features(rows.take(used), in_units)
        forest = self._boost(features, (targets - linear)[used], rows.users[used])
        # Trees that never saw a group's rows would only guess at them.
        return {
            group: replace(ranker, forest=forest)
            if forest is not None and GROUPS.index(group) in rows.groups
            else ranker
            for group, ranker in rankers.items()
        }

    def user_parts(self, users: np.ndarray, parts: int, purpose: int) -> np.ndarray:
        """Deal users out evenly and at random, and return each row's part."""
        distinct, owner = np.unique(users, return_inverse=True)
        return np.random.default_rng([self.seed, purpose]).permutation(len(distinct))[owner] % parts

    def _standard(self, ratings: np.ndarray) -> np.ndarray:
        return self.scale.standardise(ratings)

    def _in_rating_units(self, weights: np.ndarray, models: list[str]) -> dict[str, float]:
        rounded = np.round(weights[1:], 6)
        intercept = self.scale.mean * (1 - rounded.sum()) + self.scale.spread * weights[0]
        return {
            INTERCEPT: float(f"{intercept:.7g}"),
            **dict(zip(models, rounded.tolist(), strict=True)),
        }

    def _anneal(self, table: np.ndarray, targets: np.ndarray, centre: np.ndarray) -> np.ndarray:
        """Start from the ridge solution, which is the best but for the scale's ends."""
        weights = _ridge(table, targets, centre)
        low, high = self._standard(np.array([self.scale.low, self.scale.high]))

        def loss(tried: np.ndarray) -> float:
            errors = np.clip(table @ tried, low, high) - targets
            return float(errors @ errors + _PULL * np.sum((tried - centre) ** 2))

        # Steps shaped like the weights' own uncertainty, or near-twin models would block them all.
        shape = np.linalg.cholesky(np.linalg.inv(_gram(table)) / len(weights))
        random = np.random.default_rng(self.seed)
        best = weights
        current = lowest = loss(weights)
        for heat in np.geomspace(0.5, 0.005, self.steps):
            tried = weights + shape @ random.normal(0, 2 * np.sqrt(heat), len(weights))
            if (value := loss(tried)) - current < heat * random.exponential():
                weights, current = tried, value
                if current < lowest:
                    best, lowest = weights, current
        return best

    def _features(self, rows: RatingRows, linear: np.ndarray) -> np.ndarray:
        """Return features x rows: the linear blend, each model's dissent, the context."""
        dissents = [(values - linear) / self.scale.spread for values in rows.predictions.values()]
        return np.array([self._standard(linear), *dissents, *rows.context.values()], np.float32)

    def _boost(self, features: np.ndarray, left: np.ndarray, users: np.ndarray) -> Forest | None:
        """Grow as many trees as help a quarter of the users when the others are learned from."""
        watched = self.user_parts(users, 4, purpose=1) == 0
        if min(watched.sum(), (~watched).sum()) < _FEWEST_TREE_ROWS:
            return None
        # One thread: the callers run several of these side by side, which scales better.
        settings = _TREE_SETTINGS | {**self.lightgbm, "seed": self.seed, "num_threads": 1}
        with using_lightgbm() as lightgbm:
            data = lightgbm.Dataset(features.T, left, params=settings)
            errors: dict[str, dict[str, list[Any]]] = {}
            lightgbm.train(
                settings,
                data.subset(np.flatnonzero(~watched).tolist()),
                self.trees,
                [data.subset(np.flatnonzero(watched).tolist())],
                callbacks=[
                    lightgbm.early_stopping(_PATIENCE, verbose=False),
                    lightgbm.record_evaluation(errors),
                ],
            )
            trees = int(np.argmin([np.mean(left[watched] ** 2), *errors["valid_0"]["l2"]]))
            if not trees:
                return None
            return Forest.from_lightgbm(lightgbm.train(settings, data, trees).model_to_string())


def _linear(weights: Mapping[str, float], rows: RatingRows) -> np.ndarray:
    total = np.full(len(rows), float(weights.get(INTERCEPT, 0)))
    for model, values in rows.predictions.items():
        total += weights.get(model, 0) * values
    return total


def _first_guess(table: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return a mean that leans to the better models; with no rows, the plain mean."""
    errors = ((table[:, 1:] - targets[:, None]) ** 2).sum(axis=0) / max(len(targets), 1)
    shares = np.exp((errors.min() - errors) / _SOFTNESS)
    return np.append(0, shares / shares.sum())


def _gram(table: np.ndarray) -> np.ndarray:
    return table.T @ table + _PULL * np.eye(table.shape[1])


def _ridge(table: np.ndarray, targets: np.ndarray, centre: np.ndarray) -> np.ndarray:
    return centre + np.linalg.solve(_gram(table), table.T @ (targets - table @ centre))
