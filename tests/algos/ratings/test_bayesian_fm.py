"""The block sampler against the textbook's flat form."""

from dataclasses import replace

import numpy as np
import pytest

from algos.ratings.bayesian_fm import BayesianFm
from algos.ratings.gibbs import Sampler
from algos.ratings.model import standardised
from submissions.evaluation.metrics import RMSE
from tests.support.ratings import made_up, split


def flat_rows(sampler, rows):
    return sampler.features.toarray()[rows].sum(axis=0)


def flat_prediction(table, intercept, parameters):
    factors = parameters[1:].T
    pairs = ((table @ factors) ** 2 - table**2 @ factors**2).sum(axis=1) / 2
    return intercept + table @ parameters[0] + pairs


@pytest.fixture
def chain():
    known, asked = split(made_up(n_users=8, n_items=7, density=0.7))
    known, _ = standardised(known)
    blocks = BayesianFm(sittings=(86_400,)).blocks(known, asked)
    random = np.random.default_rng(0)
    precisions = random.uniform(0.5, 3, len(known.events))
    return Sampler(blocks, known.events.rating, 2, 0.3, random), known.events.rating, precisions


def test_cached_errors_and_predictions_match_recomputed_ones(chain):
    sampler, ratings, precisions = chain
    for _ in range(20):
        sampler.sweep(precisions)
    known, asked = (
        flat_prediction(flat_rows(sampler, rows), sampler.intercept, sampler.parameters)
        for rows in (sampler.known, sampler.asked)
    )
    assert sampler.errors == pytest.approx(ratings - known, abs=1e-8)
    assert sampler.predict(sampler.asked) == pytest.approx(asked, abs=1e-8)


def test_a_sweep_draws_each_parameter_from_its_textbook_conditional(chain, monkeypatch):
    sampler, ratings, precisions = chain
    prior_mean, prior = 0.1, 4.0
    sampler._prior_means[:] = prior_mean
    monkeypatch.setattr(sampler, "_draw_priors", lambda: np.full_like(sampler._prior_means, prior))
    expected, table = sampler.parameters.copy(), flat_rows(sampler, sampler.known)
    interacts = expected[1] != 0
    sampler.sweep(precisions)
    for layer, column in np.ndindex(expected.shape):
        if layer and not interacts[column]:
            continue
        # The prediction is linear in any one parameter, so two points give its slope.
        expected[layer, column] = 0
        without = flat_prediction(table, sampler.intercept, expected)
        expected[layer, column] = 1
        slope = flat_prediction(table, sampler.intercept, expected) - without
        precision = precisions @ slope**2 + prior
        mean = (precisions @ (slope * (ratings - without)) + prior * prior_mean) / precision
        expected[layer, column] = mean + sampler._draws[layer, column] / np.sqrt(precision)
    assert sampler.parameters == pytest.approx(expected, abs=1e-8)


def test_averaging_beats_one_draw_and_sittings_find_the_days_mood(ratings):
    def error(**settings):
        return RMSE.error(BayesianFm(rank=4, **settings).predict(*ratings), ratings[1].rating)

    averaged = error(sweeps=40)
    assert averaged < 0.9 * error(sweeps=1, burn_in=40)
    assert averaged < error(sweeps=40, sittings=())


def test_tags_rate_an_item_that_nobody_rated():
    dataset = made_up()
    events, genres = dataset.events, dataset.items.tags["genre"].indices
    stars = np.random.default_rng(0).normal(np.where(genres[events.item] < 2, 4.5, 1.5), 0.5)
    events, new = replace(events, rating=stars), events.item < 10
    known = replace(dataset, events=events.take(~new))
    tagged, blind = (
        RMSE.error(
            BayesianFm(rank=2, sweeps=30, facts=facts).predict(known, events.take(new)), stars[new]
        )
        for facts in (True, False)
    )
    assert tagged < 0.6 * blind
