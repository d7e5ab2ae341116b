"""From errors on held-out ratings to an estimate of the targets' RMSE, with its interval."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from blending.validation.result import Estimate
from submissions.evaluation.metrics import RMSE
from submissions.evaluation.significance import clustered_margin


@dataclass(frozen=True)
class RatingEstimator:
    """One entry for each row of each fold. `among` is a mask over them."""

    ratings: np.ndarray
    users: np.ndarray
    folds: np.ndarray
    weights: np.ndarray  # under which the rows' users have histories as long as the targets'

    def score(self, predicted: np.ndarray, among: np.ndarray | None = None) -> float | None:
        """Return the weighted RMSE, or None if no row stands for a target."""
        weights = self.weights if among is None else self.weights * among
        if not weights.any():
            return None
        return RMSE.error(predicted, self.ratings, weights)

    def by_fold(self, predicted: np.ndarray) -> list[float]:
        """Return each fold's own RMSE."""
        scores = (self.score(predicted, self.folds == fold) for fold in np.unique(self.folds))
        return [score for score in scores if score is not None]

    def estimate(
        self,
        predicted: np.ndarray,
        singles: Mapping[str, np.ndarray],
        among: np.ndarray,
        n_targets: int,
    ) -> Estimate:
        """Return the estimate beside the best single model's."""
        score, among = self.score(predicted, among), among & (self.weights > 0)
        if score is None:
            return Estimate(targets=n_targets, judged=0)
        squares = RMSE.per_row(predicted, self.ratings)[among]
        margin = clustered_margin(squares, self.weights[among], self.users[among], n_targets)
        scores = {name: self.score(values, among) or 0.0 for name, values in singles.items()}
        best = min(scores, key=scores.__getitem__)
        return Estimate(
            targets=n_targets,
            judged=int(among.sum()),
            estimate=score,
            interval=None
            if margin is None
            else (max(score**2 - margin, 0) ** 0.5, (score**2 + margin) ** 0.5),
            best_source=best,
            best_source_score=scores[best],
        )
