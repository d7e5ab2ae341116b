"""The shared trainer: its steps against independent calculations, and its presets."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from algos.data.dataset import SECONDS_PER_DAY
from algos.errors import AlgorithmError
from algos.ratings import MODELS
from algos.ratings.factors import DAY_BIAS, DAY_SCALE, FREQUENCY, ITEM_BIAS, USER_BIAS, Slots
from algos.ratings.model import standardised
from algos.ratings.ridge import AdaptivePmf, ExplicitAls, fit_users
from algos.ratings.sgd import BiasedPmf, Pmf, SvdPlusPlus, TimeBaseline, TimeSvdPlusPlus
from submissions.evaluation.metrics import RMSE
from tests.support.ratings import dataset_of


def fitted(model, dataset):
    known, _ = standardised(dataset)
    return known, model.fit(known, np.random.default_rng(0))


def test_a_gradient_pass_follows_the_predictors_own_slopes():
    days = np.array([0, 9, 30, 2, 50]) * SECONDS_PER_DAY
    dataset = dataset_of([0, 0, 0, 1, 1], [0, 1, 2, 0, 2], [1, 4, 5, 2, 3], days)
    rate, names = 1e-7, TimeSvdPlusPlus.model_fields
    settings = {name: rate for name in names if name.endswith("_rate")}
    settings |= {name: 0 for name in names if name.endswith("_penalty")}
    model = TimeSvdPlusPlus(rank=2, epochs=1, **settings)
    known, parameters = fitted(model, dataset)
    events, random = known.events, np.random.default_rng(0)
    groups = [
        getattr(parameters, name) for name in ("terms", "user", "user_drift", "item", "implicit")
    ]
    for values in groups:
        values[:] = random.normal(0, 0.2, values.shape)

    def loss():
        for user in (0, 1):
            own = parameters.implicit[events.item[events.user == user]]
            parameters.user_implicit[user] = own.sum(axis=0) / np.sqrt(len(own))
        return np.sum((events.rating - parameters.predict(events)) ** 2) / 2

    def slope(values, index):
        base, values[index] = loss(), values[index] + 1e-7
        moved, values[index] = loss(), values[index] - 1e-7
        return (moved - base) / 1e-7

    slopes = [slope(values, index) for values in groups for index in np.ndindex(values.shape)]
    before = np.concatenate([values.ravel() for values in groups])
    list(model.steps(known, parameters, random))
    after = np.concatenate([values.ravel() for values in groups])
    assert (before - after) / rate == pytest.approx(slopes, abs=1e-3)


def test_each_users_regression_agrees_with_scikit_learn(ratings):
    known, _ = ratings
    events, items = known.events, np.random.default_rng(0).normal(size=(known.n_items, 4))
    solved = fit_users(events, known.n_users, items, np.full(4, 2.5))
    own = events.take(events.user == 7)
    features = np.column_stack([np.ones(len(own)), items[own.item, 1:]])
    expected = Ridge(2.5, fit_intercept=False).fit(features, own.rating - items[own.item, 0])
    assert solved[7] == pytest.approx(expected.coef_)
    assert not solved[-1].any()


def test_the_penalised_loss_of_als_never_rises(ratings):
    def loss(epochs):
        model = ExplicitAls(rank=3, epochs=epochs, factor_penalty=2)
        known, learned = fitted(model, ratings[0])
        slots = learned.slots.of(known.events)
        biases = [
            np.sum(learned.terms[np.unique(slots[:, at])] ** 2) for at in (USER_BIAS, ITEM_BIAS)
        ]
        errors = known.events.rating - learned.predict(known.events)
        factors = np.sum(learned.user**2) + np.sum(learned.item**2)
        return errors @ errors + 2 * factors + 10 * biases[0] + 5 * biases[1]

    assert all(later < earlier for earlier, later in pairwise(map(loss, range(1, 7))))


def test_pmf_with_no_penalty_recovers_a_noiseless_low_rank_matrix():
    random = np.random.default_rng(0)
    matrix = random.normal(size=(40, 2)) @ random.normal(size=(2, 40))
    users, items = np.indices(matrix.shape).reshape(2, -1)
    events = (dataset := dataset_of(users, items, matrix.ravel())).events
    hidden = random.random(len(events)) < 0.1
    known = replace(dataset, events=events.take(~hidden))
    predicted = Pmf(rank=3, factor_penalty=0, factor_rate=0.02, epochs=300).predict(known, events)
    assert RMSE.error(predicted[hidden], events.rating[hidden]) < 0.05 * matrix.std()


def test_huge_penalties_give_the_mean(ratings):
    known, hidden = ratings
    model = ExplicitAls(factor_penalty=1e9, user_bias_penalty=1e9, item_bias_penalty=1e9)
    assert model.predict(known, hidden) == pytest.approx(known.events.rating.mean(), abs=1e-5)


def test_adaptive_priors_forget_their_start_and_beat_a_fixed_prior(ratings):
    def error(model):
        return RMSE.error(model.predict(*ratings), ratings[1].rating)

    low, high = (error(AdaptivePmf(factor_penalty=start, noise=0.3)) for start in (1, 3))
    assert abs(low - high) < 0.005
    assert max(low, high) < error(ExplicitAls())


def test_svdpp_without_implicit_vectors_is_biased_pmf(ratings):
    plain = BiasedPmf(epochs=50).predict(*ratings)
    assert (SvdPlusPlus(implicit_rate=0).predict(*ratings) == plain).all()
    assert (SvdPlusPlus().predict(*ratings) != plain).any()


def test_an_unseen_day_and_an_unrated_item_have_zero_parameters(ratings):
    known, learned = fitted(TimeSvdPlusPlus(), ratings[0])
    seen = known.events.take(slice(20))
    unseen = replace(seen, time=seen.time + 999 * SECONDS_PER_DAY)
    assert learned.terms[learned.slots.of(seen)[:, [DAY_BIAS, DAY_SCALE]]].all()
    assert not learned.terms[learned.slots.of(unseen)[:, [DAY_BIAS, DAY_SCALE]]].any()
    assert not learned.item[-1].any() and not learned.user[-1].any()


def test_drift_and_frequency_by_hand():
    # User 0 rates seven items on one day, which passes 6.76; user 1 rates on days 0 and 64.
    days = np.array([0] * 7 + [0, 64]) * SECONDS_PER_DAY
    known = dataset_of([0] * 7 + [1, 1], [*range(7), 0, 1], [3] * 9, days)
    slots = Slots(known, timed=True)
    assert slots.drift(known.events) == pytest.approx([0] * 7 + [-4, 4])
    frequency = slots.of(known.events)[:, FREQUENCY]
    assert frequency[0] != frequency[7]


@pytest.mark.parametrize(
    ("model", "setting"),
    [(Pmf(factor_rate=5), "factor_rate"), (TimeBaseline(user_slope_rate=1), "user_slope_rate")],
)
def test_divergence_names_the_setting(model, setting, ratings):
    with pytest.raises(AlgorithmError, match=rf"diverged.*sources.{model.name}.*`{setting}`"):
        model.predict(*ratings)


@pytest.mark.parametrize("name", ["svdpp", "time_svdpp"])
def test_a_user_with_a_huge_history_does_not_make_it_diverge(name):
    size, random = 30_000, np.random.default_rng(0)
    stars = np.append(random.integers(3, 6, size), random.integers(1, 4, size))
    known = dataset_of(
        np.repeat([0, 1], size), np.tile(np.arange(size), 2), stars, np.arange(2 * size)
    )
    predicted = MODELS[name](rank=4, epochs=20).predict(known, known.events)
    assert RMSE.error(predicted, stars) < 0.8 * stars.std()
