"""Judge predicted ratings: their error, and the recommendations that they would lead to."""

from dataclasses import dataclass

import numpy as np

from submissions.evaluation.metrics import MAE, RMSE

_USUAL_TOPS = (1.0, 5.0, 10.0, 100.0)


@dataclass(frozen=True, kw_only=True)
class RatingScore:
    """Every figure that `score` reports for one file of predictions."""

    rmse: float
    mae: float
    threshold: float
    recommended: int  # predicted strictly above the threshold
    false_positives: int  # recommended, yet rated strictly below the threshold
    precision: float | None  # None when nothing is recommended
    cost: float


def default_threshold(actual: np.ndarray) -> float:
    """Return the rating seven tenths of the way up the scale: 3.5 of five stars, 7 of ten.

    The scale ends at the first usual top that holds every rating, so that a small key without a
    single five is still read as five stars. It starts at zero unless ratings are negative.
    """
    highest, bottom = float(np.max(actual)), min(float(np.min(actual)), 0.0)
    top = next((top for top in _USUAL_TOPS if highest <= top), highest)
    return bottom + (top - bottom) * 7 / 10


def false_positives(predicted: np.ndarray, actual: np.ndarray, threshold: float) -> np.ndarray:
    """Mark the rows that are predicted above the threshold and rated below it."""
    return (np.asarray(predicted) > threshold) & (np.asarray(actual) < threshold)


def score_ratings(
    predicted: np.ndarray, actual: np.ndarray, threshold: float | None = None, cost: float = 1.0
) -> RatingScore:
    """Score predictions against the true ratings; each false positive costs `cost`.

    A prediction equal to the threshold is not recommended, and a true rating equal to it is
    no false positive. Without a threshold, `default_threshold` of the true ratings is used.
    """
    rmse = RMSE.error(predicted, actual)
    threshold = default_threshold(actual) if threshold is None else threshold
    n_chosen = int(np.count_nonzero(np.asarray(predicted) > threshold))
    n_false = int(false_positives(predicted, actual, threshold).sum())
    return RatingScore(
        rmse=rmse,
        mae=MAE.error(predicted, actual),
        threshold=threshold,
        recommended=n_chosen,
        false_positives=n_false,
        precision=1 - n_false / n_chosen if n_chosen else None,
        cost=n_false * cost,
    )
