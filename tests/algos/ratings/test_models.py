"""What every registered rating model promises."""

from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError

from algos.data.dataset import Events
from algos.errors import AlgorithmError
from algos.ratings import MODELS
from algos.ratings.context import context
from submissions.evaluation.metrics import RMSE
from tests.support.ratings import dataset_of


@pytest.fixture(params=MODELS)
def model(request):
    quick = {"sweeps": 30, "rank": 4} if request.param == "bayesian_fm" else {}
    return MODELS[request.param](**quick)


def test_it_beats_the_mean(model, ratings):
    known, hidden = ratings
    mean = np.full(len(hidden), known.events.rating.mean())
    assert RMSE.error(model.predict(known, hidden), hidden.rating) < 0.92 * RMSE.error(
        mean, hidden.rating
    )


def test_new_users_items_and_days_get_middling_ratings(model, ratings):
    known, _ = ratings
    user, item = known.n_users - 1, known.n_items - 1
    asked = Events(
        user=np.array([user, user, 0, 0], np.int32),
        item=np.array([item, 0, item, 0], np.int32),
        time=np.array([1.3e9, 0, 1.3e9, 4e9]),
    )
    predicted = model.predict(known, asked)
    assert ((predicted >= 1) & (predicted <= 5)).all()
    assert predicted[0] == pytest.approx(known.events.rating.mean(), abs=0.6)


def test_a_row_depends_on_neither_other_rows_nor_its_own_rating(model, ratings):
    known, hidden = ratings
    some = np.array([40, 3, 3, 17])
    blind = replace(hidden.take(some), rating=np.zeros(4, np.float32))
    assert model.predict(known, blind) == pytest.approx(model.predict(known, hidden)[some])
    assert model.predict(known, hidden.take(slice(0))).shape == (0,)


def test_the_same_seed_gives_the_same_bytes(model, ratings):
    assert model.predict(*ratings, seed=3).tobytes() == model.predict(*ratings, seed=3).tobytes()


def test_another_scale_gives_the_same_predictions_on_that_scale(model, ratings):
    known, hidden = ratings
    wide = replace(known, events=replace(known.events, rating=known.events.rating * 50 - 150))
    expected = model.predict(known, hidden) * 50 - 150
    assert model.predict(wide, hidden) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("n_rows", [1, 30])
def test_ratings_that_are_all_equal_are_predicted(model, ratings, n_rows):
    known, hidden = ratings
    events = replace(known.events.take(slice(n_rows)), rating=np.full(n_rows, 4, np.float32))
    assert (model.predict(replace(known, events=events), hidden) == 4).all()


def test_a_few_wild_ratings_do_not_make_it_diverge(model, ratings):
    known, hidden = ratings
    wild = known.events.rating.copy()
    wild[[5, 500]] = 1e6
    assert np.isfinite(
        model.predict(replace(known, events=replace(known.events, rating=wild)), hidden)
    ).all()


def test_rows_that_may_only_be_asked_about_teach_nothing(model, ratings):
    known, hidden = ratings
    fit = known.events.user % 2 == 0
    marked = replace(known, events=replace(known.events, fit=fit))
    removed = replace(known, events=known.events.take(fit))
    assert (model.predict(marked, hidden) == model.predict(removed, hidden)).all()


def test_unknown_settings_are_refused(model):
    with pytest.raises(ValidationError, match="learning_speed"):
        type(model)(learning_speed=1)


@pytest.mark.parametrize(
    ("name", "need"), [("time_svdpp", "a time"), ("seed_associate_fit", "public_ratings")]
)
def test_a_model_names_what_the_data_lacks(name, need):
    known = dataset_of([0, 1], [0, 1], [1, 5])
    with pytest.raises(AlgorithmError, match=need):
        MODELS[name]().predict(known, known.events)


def test_mean_of_means_by_hand():
    known = dataset_of([0, 0, 1], [0, 1, 0], [5, 3, 1], n_users=3, n_items=3)
    asked = dataset_of([0, 1, 2], [2, 1, 2], [0, 0, 0]).events
    expected = [(3 + 4 + 3) / 3, (3 + 1 + 3) / 3, 3]
    assert MODELS["mean_of_means"]().predict(known, asked) == pytest.approx(expected)


def test_the_context_finds_the_users_own_neighbours_in_time():
    known = dataset_of([0, 0, 1, 1], [0, 1, 0, 1], [1, 5, 5, 1], [100, 200, 100, 900], n_users=3)
    around = context(known, dataset_of([0, 1, 2], [0, 0, 0], [0, 0, 0], [130, 50, 130]).events)
    assert around["previous_rating"].tolist() == [-1, 0, 0]
    assert around["next_rating"].tolist() == [1, 1, 0]
    assert (around["previous_gap"][0], *around["next_gap"][:2]) == (30, 70, 50)
    assert around["user_count"].tolist() == [2, 2, 0]
