"""The objective of a rating contest: a least-squares blend of the models' predictions."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from algos.data.arrays import digest
from algos.parallel import ordered_map
from contest.commands.tune.budget import Budget
from contest.commands.tune.objective import (
    SEARCH,
    VALIDATION,
    Columns,
    Objective,
    Settings,
    features_of,
    require_users,
    sides_of,
)
from contest.commands.tune.space import Space
from contest.pipeline.ratings.job import RatingJob
from contest.progress import Progress
from submissions.evaluation.metrics import RMSE

_ENOUGH_ROWS = 30_000
_MOST_FOLDS = 2
# Of the predictions' variance. It keeps near-copies from getting huge weights of opposite signs.
_RIDGE = 1e-3


class RatingObjective(Objective):
    """It uses the first folds only, because a trial fits its model once for each."""

    def __init__(self, job: RatingJob, budget: Budget) -> None:
        estimator, folds = job.estimator, job.predictions.held_out
        folds = folds[: 1 if folds and len(folds[0].asked) >= _ENOUGH_ROWS else _MOST_FOLDS]
        self._predictions = predictions = replace(
            job.predictions, held_out=folds, progress=Progress()
        )
        used = np.flatnonzero((estimator.folds < len(folds)) & (estimator.weights > 0))
        sides = sides_of(predictions.dataset.n_users, predictions.seed)[estimator.users[used]]
        self._rows = [used[sides == side] for side in (SEARCH, VALIDATION)]
        require_users(*(estimator.users[rows] for rows in self._rows))
        self._estimator, models = estimator, job.setup.models
        fingerprints = [getattr(model, "fingerprint", "") for model in models.values()]
        self.key = digest([each.key for each in predictions.holdouts], fingerprints)
        self.users = estimator.users[self._rows[VALIDATION]]
        self.sample_weight = estimator.weights[self._rows[VALIDATION]]
        self.seconds = {}
        columns: list[Columns] = [{}, {}]
        for name in job.progress.track(models, "Fitting rating models", len(models)):
            budget.check()
            held_out = predictions.of([name], predictions.holdouts)[name]
            self.seconds[name] = float(sum(each["seconds"] for each in held_out))
            values = np.concatenate([each["values"] for each in held_out])
            for own, rows in zip(columns, self._rows, strict=True):
                own[name] = values[None, rows]
        self.baseline = self._stand(models, columns)

    def space(self, name: str, written: Collection[str]) -> Space:
        return Space.of(self.baseline.settings[name], written)

    def _columns(self, name: str, settings: Settings, sides: Collection[int]) -> list[Columns]:
        predictions, model = self._predictions, settings[name]
        by_fold = ordered_map(
            lambda fold: model.predict(predictions.known(fold), fold.asked, predictions.seed),
            predictions.holdouts,
            predictions.threads,
        )
        values = np.concatenate(list(by_fold))
        return [{name: values[None, self._rows[side]]} for side in sides]

    def _learn(self, columns: Columns, start: np.ndarray | None) -> tuple[np.ndarray, float]:
        rows = self._rows[SEARCH]
        table = np.vstack([features_of(columns), self._estimator.ratings[rows]])
        sample_weight = self._estimator.weights[rows]
        means, moments = (
            np.average(table, 1, sample_weight),
            np.cov(table, aweights=sample_weight, ddof=0),
        )
        inputs, with_rating = moments[:-1, :-1], moments[:-1, -1]
        ridge = _RIDGE * moments[-1, -1] + 1e-12
        weights = np.linalg.solve(inputs + ridge * np.eye(len(inputs)), with_rating)
        loss = moments[-1, -1] - weights @ with_rating
        return np.append(weights, means[-1] - weights @ means[:-1]), float(loss) + 1e-12

    def _assess(self, columns: Columns, weights: np.ndarray) -> tuple[np.ndarray, float | None]:
        predicted = weights[:-1] @ features_of(columns) + weights[-1]
        actual = self._estimator.ratings[self._rows[VALIDATION]]
        return RMSE.per_row(predicted, actual), RMSE.error(predicted, actual, self.sample_weight)
