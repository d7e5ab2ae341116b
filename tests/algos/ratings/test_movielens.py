"""The quick models reach their reference figures on MovieLens; the benchmark runs the rest."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from algos.ratings import MODELS
from contest.config import load_config
from contest.loading import load_contest
from contest.pipeline.ratings.setup import set_up
from contest.progress import Progress
from contest.storage.workspace import Workspace
from submissions.evaluation.metrics import RMSE
from submissions.evaluation.rating_metrics import score_ratings


@pytest.fixture(scope="module")
def movielens(shared_data, tmp_path_factory):
    folder, workspace = shared_data / "movielens", Workspace(tmp_path_factory.mktemp("movielens"))
    contest = load_contest(load_config(folder / "contest.toml"), workspace, Progress(), 1)
    setup, key = set_up(contest, Progress()), pd.read_csv(folder / "key.csv").rating.to_numpy()
    return setup.dataset, replace(setup.targets, rating=key)


@pytest.fixture(scope="module")
def error(movielens):
    return cache(lambda name: RMSE.error(MODELS[name]().predict(*movielens), movielens[1].rating))


def test_mean_of_means_gives_the_reference_figures(movielens):
    score = score_ratings(MODELS["mean_of_means"]().predict(*movielens), movielens[1].rating)
    assert (score.recommended, score.false_positives) == (12_230, 2_748)
    assert (score.rmse, score.precision) == pytest.approx((0.9566, 0.7753), abs=5e-5)


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        *[("explicit_als", 0.881), ("adaptive_pmf", 0.872), ("pmf", 0.907), ("biased_pmf", 0.882)],
        *[("constrained_pmf", 0.908), ("svdpp", 0.883), ("time_baseline", 0.868)],
        *[("time_svdpp", 0.866), ("seed_associate_fit", 0.867)],
    ],
)
def test_each_model_reaches_its_reference(error, name, reference):
    assert error(name) < reference + 0.005


def test_time_terms_help(error):
    assert error("time_svdpp") < error("svdpp") - 0.01


def test_a_short_chain_already_beats_the_best_library(movielens):
    predicted = MODELS["bayesian_fm"](rank=8, sweeps=25).predict(*movielens)
    assert RMSE.error(predicted, movielens[1].rating) < 0.8452


def test_constrained_pmf_helps_users_with_five_ratings(movielens):
    (dataset, asked), random = movielens, np.random.default_rng(0)
    events, cut = dataset.events, random.choice(dataset.n_users, 200, replace=False)
    turn = pd.Series(random.random(len(events))).groupby(events.user).rank().to_numpy()
    known = replace(dataset, events=events.take(~np.isin(events.user, cut) | (turn <= 5)))
    asked = asked.take(np.isin(asked.user, cut))
    plain, constrained = (
        RMSE.error(MODELS[name]().predict(known, asked), asked.rating)
        for name in ("pmf", "constrained_pmf")
    )
    assert constrained < plain - 0.005
