"""The blend of ratings, on predictions whose best mixture is known."""

from dataclasses import replace

import numpy as np
import pytest

from algos.ratings.model import Scale
from blending.groups import GROUPS
from blending.ratings.blender import RatingBlender, RatingRows
from blending.ratings.train import RatingLearner
from contest.progress import Progress
from submissions.evaluation.metrics import RMSE

SIZE = 4000
LIGHT, HEAVY = GROUPS.index("light"), GROUPS.index("heavy")


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    users = random.integers(200, size=SIZE)
    return RatingRows(
        users=users,
        groups=np.where(users % 2, LIGHT, HEAVY),
        predictions=dict(zip("ab", random.normal(50, 10, (2, SIZE)), strict=True)),
        context={"mood": random.normal(size=SIZE).astype(np.float32)},
    )


def blender_for(ratings, **settings):
    return RatingBlender(scale=Scale.of(ratings), **settings)


def test_each_group_gets_its_own_signed_weights_and_an_empty_one_everybodys(rows):
    a, b = rows.predictions.values()
    ratings = np.where(rows.groups == LIGHT, 1.5 * a - 0.5 * b + 3, b)
    rankers = blender_for(ratings, method="anneal").learn(rows, ratings, GROUPS)
    for group, weights in {"light": (1.5, -0.5), "heavy": (0, 1), "cold": (0.75, 0.25)}.items():
        assert [rankers[group].weights[name] for name in "ab"] == pytest.approx(weights, abs=0.04)
    assert rankers["light"].weights["intercept"] == pytest.approx(3, abs=0.5)


def test_annealing_improves_on_ridge_where_the_scales_ends_matter(rows):
    ratings = np.clip(3 * rows.predictions["a"] - 100, 20, 80)

    def error(steps):
        blender = blender_for(ratings, method="anneal", steps=steps)
        predicted = blender.predict(blender.learn(rows, ratings, GROUPS), rows)
        assert predicted.min() >= 20 and predicted.max() <= 80
        return RMSE.error(predicted, ratings)

    assert error(300) < 0.8 * error(0)


def test_trees_fit_what_the_weights_leave(rows):
    ratings = rows.predictions["a"] + 8 * (rows.context["mood"] > 0)
    errors = {
        method: RMSE.error(
            judge(blender_for(ratings, method=method, trees=80), rows, ratings).validated, ratings
        )
        for method in ("anneal", "lightgbm")
    }
    assert errors["lightgbm"] < 1.5 < 3.5 < errors["anneal"]


def judge(blender, rows, ratings):
    learner = RatingLearner(blender, lambda: rows, ratings, GROUPS, Progress().track, 1)
    return learner.validate(learner.train(rows), rows)


def test_a_users_own_ratings_never_reach_the_blend_that_judges_them(rows):
    ratings = rows.predictions["a"] + 8 * (rows.context["mood"] > 0)
    blender, own = blender_for(ratings, trees=10), rows.users == 7
    before = judge(blender, rows, ratings)
    after = judge(blender, rows, np.where(own, 100 - ratings, ratings))
    assert (before.validated[own] == after.validated[own]).all()
    assert (before.fitted[own] != after.fitted[own]).all()


def test_a_handful_of_rows_is_enough_to_prefer_the_better_model(rows):
    few = rows.take(slice(12))
    ratings = few.predictions["a"] + np.random.default_rng(1).normal(0, 3, 12)
    assert blender_for(ratings).learn(few, ratings, GROUPS)["heavy"].weights["a"] > 0.9


def test_useless_models_do_not_spoil_a_good_one(rows):
    random = np.random.default_rng(1)
    ratings = rows.predictions["a"] + random.normal(0, 10, SIZE)
    noise = {f"noise{number}": random.normal(50, 10, SIZE) for number in range(5)}
    rows = replace(rows, predictions=dict(rows.predictions) | noise)
    validated = judge(blender_for(ratings), rows, ratings).validated
    assert RMSE.error(validated, ratings) < 1.01 * RMSE.error(rows.predictions["a"], ratings)
