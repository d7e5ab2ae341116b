"""Judge predicted ratings: their error, and the recommendations that they would lead to."""

from dataclasses import dataclass

import numpy as np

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


def rmse(predicted: np.ndarray, actual: np.ndarray) -> float:
    """Return the root mean squared error of two equally long, non-empty vectors."""
    return float(np.sqrt(np.mean(np.square(_errors(predicted, actual)))))


def mae(predicted: np.ndarray, actual: np.ndarray) -> float:
    """Return the mean absolute error of two equally long, non-empty vectors."""
    return float(np.mean(np.abs(_errors(predicted, actual))))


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
    error = rmse(predicted, actual)
    threshold = default_threshold(actual) if threshold is None else threshold
    n_chosen = int(np.count_nonzero(np.asarray(predicted) > threshold))
    n_false = int(false_positives(predicted, actual, threshold).sum())
    return RatingScore(
        rmse=error,
        mae=mae(predicted, actual),
        threshold=threshold,
        recommended=n_chosen,
        false_positives=n_false,
        precision=1 - n_false / n_chosen if n_chosen else None,
        cost=n_false * cost,
    )


def _errors(predicted: np.ndarray, actual: np.ndarray) -> np.ndarray:
    if len(predicted) != len(actual) or not len(actual):
        raise ValueError(
            f"need one prediction for each of at least one rating, got {len(predicted)} "
            f"for {len(actual)}"
        )
    return np.asarray(predicted, dtype=np.float64) - np.asarray(actual, dtype=np.float64)
