import numpy as np
import pytest
from sklearn.metrics import mean_absolute_error, root_mean_squared_error

from submissions.evaluation.metrics import MAE, RMSE
from submissions.evaluation.rating_metrics import default_threshold, score_ratings


def test_errors_agree_with_scikit_learn():
    predicted, actual = np.random.default_rng(0).uniform(1, 5, (2, 200))
    assert RMSE.error(predicted, actual) == pytest.approx(
        root_mean_squared_error(actual, predicted)
    )
    assert MAE.error(predicted, actual) == pytest.approx(mean_absolute_error(actual, predicted))


def test_the_threshold_itself_is_neither_recommended_nor_a_false_positive():
    predicted = np.array([3.5, 4.0, 4.0, 4.5, 5.0, 2.0])
    actual = np.array([1.0, 3.5, 3.0, 5.0, 4.0, 5.0])
    score = score_ratings(predicted, actual, cost=2.5)
    assert (score.threshold, score.recommended, score.false_positives) == (3.5, 4, 1)
    assert (score.precision, score.cost) == (0.75, 2.5)


def test_recommending_nothing_costs_nothing_and_has_no_precision():
    score = score_ratings(np.array([1.0, 2.0]), np.array([5.0, 1.0]))
    assert (score.recommended, score.precision, score.cost) == (0, None, 0)


@pytest.mark.parametrize(
    ("ratings", "threshold"),
    [([0.5, 5], 3.5), ([2, 4], 3.5), ([1, 10], 7), ([0, 1], 0.7), ([-10, 10], 4), ([0, 200], 140)],
)
def test_the_default_threshold_follows_the_scale(ratings, threshold):
    assert default_threshold(np.array(ratings)) == pytest.approx(threshold)


@pytest.mark.parametrize(("predicted", "actual"), [([], []), ([1.0], [1.0, 2.0])])
def test_unequal_or_empty_vectors_are_refused(predicted, actual):
    with pytest.raises(ValueError, match="one prediction for each"):
        score_ratings(np.array(predicted), np.array(actual))
