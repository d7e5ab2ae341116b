"""`run-all`, `run` and `blend` on a rating contest, from files to predictions."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from algos.ratings import MODELS
from algos.ratings.model import RatingModel
from contest.config import load_config
from contest.loading import load_contest
from contest.progress import Progress
from contest.storage.workspace import Workspace
from submissions.evaluation.metrics import RMSE
from tests.support.ratings import CONFIG, folds_of_contest, made_up, write_contest

QUICK = CONFIG + "".join(
    f"[sources.{name}]\nenabled = false\n"
    for name in MODELS
    if name not in ("mean_of_means", "bayesian_fm", "time_baseline")
)


@pytest.fixture(scope="module")
def run(cli):
    def invoke(folder, *arguments, status=0):
        places = ("--config", folder / "contest.toml", "--out", folder / "out")
        result = cli(*arguments, *places, "--json", status=status)
        return result.stderr if status else json.loads(result.stdout)

    return invoke


@pytest.fixture(scope="module")
def original(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ratings")
    dataset = made_up(n_users=120)
    # A third of the users keep few ratings, so that there are several groups.
    events = dataset.events
    kept = (events.user % 3 > 0) | (events.item < 12)
    write_contest(folder, replace(dataset, events=events.take(kept)))
    return folder, run(folder, "run-all"), run(folder, "blend")


@pytest.fixture
def blended(original, tmp_path):
    return shutil.copytree(original[0], tmp_path / "copy")


def predictions(folder):
    return pd.read_csv(folder / "out" / "predictions.csv")


def error(folder):
    return RMSE.error(predictions(folder).rating, pd.read_csv(folder / "key.csv").rating)


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def test_every_model_runs_and_the_blend_meets_its_estimate(original):
    folder, models, blend = original
    assert [each["name"] for each in models["sources"]] == list(MODELS)
    key, errors = pd.read_csv(folder / "key.csv"), []
    for each in models["sources"]:
        written = pd.read_parquet(each["file"])
        assert (written[["user", "item"]].values == key[["user", "item"]].values).all()
        errors.append(RMSE.error(written.score, key.rating))
        assert each["score"] == pytest.approx(errors[-1], rel=0.2)
    assert predictions(folder)[["user", "item"]].equals(key[["user", "item"]])
    assert error(folder) < min(errors) + 0.002
    assert error(folder) == pytest.approx(blend["estimate"], rel=0.15)
    assert blend["interval"][0] < blend["estimate"] < blend["interval"][1]
    assert len(blend["holdouts"]) == 5
    assert sum(group["targets"] for group in blend["groups"].values()) == len(key)


def test_threads_do_not_change_a_byte(run, original, blended):
    for threads in (1, 3):
        shutil.rmtree(blended / "out")
        run(blended, "blend", "--threads", threads)
        assert predictions(blended).equals(predictions(original[0]))


def test_only_a_changed_model_is_fitted_again(run, original, blended, monkeypatch):
    fitted, predict = [], RatingModel.predict
    monkeypatch.setattr(
        RatingModel, "predict", lambda *given: fitted.append(given[0].name) or predict(*given)
    )
    assert run(blended, "blend")["estimate"] == original[2]["estimate"]
    assert not fitted
    edit(blended / "contest.toml", "[targets]", "[sources.pmf]\nrank = 2\n[targets]")
    assert run(blended, "blend")["estimate"] != original[2]["estimate"]
    assert fitted == ["pmf"] * 6


def test_one_groups_blend_changes_only_its_rows(run, blended):
    before = predictions(blended)
    groups = run(blended, "blend", "--group", "heavy", "--method", "anneal")["groups"]
    assert (groups["heavy"]["method"], groups["light"]["method"]) == ("anneal", "lightgbm")
    heavy = before.user.map(pd.read_csv(blended / "train.csv").user.value_counts()) > 10
    changed = predictions(blended).rating != before.rating
    assert changed[heavy].any() and not changed[~heavy].any()
    assert run(blended, "blend")["groups"] == groups


def test_edited_weights_are_used_and_judged(run, blended):
    learned = run(blended, "blend", "--method", "anneal")
    path = blended / "out" / ".contest" / "blend.json"
    stored = json.loads(path.read_text())
    for group in stored["groups"].values():
        group["weights"] = {"intercept": 3}
    path.write_text(json.dumps(stored))
    assert run(blended, "blend")["estimate"] > 1.4 * learned["estimate"]
    assert (predictions(blended).rating == 3).all()
    edit(path, '"intercept"', '"oracle"')
    assert "there is no model `oracle`" in run(blended, "blend", status=2)


def test_a_rating_contest_prints_no_columns_about_candidates(cli, blended):
    places = ("--config", blended / "contest.toml", "--out", blended / "out")
    shown = cli("run", "pmf", *places).stdout + cli("blend", *places).stdout
    assert "intercept" in shown and not re.search("recall|ceiling", shown)


@pytest.mark.parametrize(
    ("setting", "arguments", "message"),
    [
        ("[sources.pmf]\nfactor_rate = 9", ["blend"], "lower `factor_rate`"),
        ("[sources.pmf]\nrank = -1", ["blend"], "contest.toml, line 3"),
        ("[sources.svdp]\nrank = 1", ["blend"], "Did you mean `svdpp`"),
        ("[sources.pmf]\nenabled = false", ["run", "pmf"], "switched off"),
        ("", ["run", "item_knn"], "no rating model `item_knn`"),
        ("", ["run", "pmf", "--then", "diversity"], "--then"),
    ],
)
def test_bad_settings_are_named_and_leave_the_predictions(
    run, blended, setting, arguments, message
):
    before = predictions(blended)
    edit(blended / "contest.toml", "[interactions]", f"{setting}\n[interactions]")
    assert message in run(blended, *arguments, status=2)
    assert predictions(blended).equals(before)


@pytest.mark.parametrize("rating", ["", "good"])
def test_a_bad_rating_is_reported_with_its_line(run, tmp_path, rating):
    write_contest(tmp_path)
    edit(tmp_path / "train.csv", "time\n", f"time\nu1,i1,3,1300000000\nu1,i2,{rating},1300000000\n")
    assert "train.csv, line 3" in run(tmp_path, "blend", status=2)


def test_decimal_commas_in_a_semicolon_file_give_the_same_predictions(run, original, blended):
    edit(blended / "train.csv", ",", ";")
    edit(blended / "train.csv", ".", ",")
    run(blended, "blend")
    assert predictions(blended).equals(predictions(original[0]))


def test_targets_without_times_switch_the_timed_models_off(run, tmp_path):
    write_contest(tmp_path, config=QUICK.replace('time = "time"\n[[items]]', "[[items]]"))
    assert "a time" in run(tmp_path, "run-all")["skipped"]["time_baseline"]
    assert run(tmp_path, "blend")["estimate"] == pytest.approx(error(tmp_path), rel=0.15)


def test_three_columns_on_another_scale_are_enough(run, tmp_path):
    dataset = made_up()
    points = replace(dataset.events, rating=dataset.events.rating * 25 - 75)
    plain = CONFIG.replace('time = "time"\n', "").split("[[items]]")[0]
    write_contest(tmp_path, replace(dataset, events=points), plain)
    assert len(run(tmp_path, "run-all")["skipped"]) == 3
    assert run(tmp_path, "blend")["estimate"] == pytest.approx(error(tmp_path), rel=0.15)
    assert error(tmp_path) < 0.75 * points.rating.std()


def test_the_estimate_knows_when_the_targets_are_new_users(run, tmp_path):
    write_contest(tmp_path, config=QUICK)
    edit(tmp_path / "pairs.csv", "\nu", "\nnew")
    edit(tmp_path / "pairs.csv", "\nnew0,", "\nu0,")
    blend = run(tmp_path, "blend")
    assert blend["groups"]["cold"]["judged"] > 0.5 * blend["judged"]
    assert blend["interval"][0] < error(tmp_path) < blend["interval"][1]


@pytest.mark.parametrize("rows", [1, 3])
def test_a_tiny_contest_still_gets_predictions_inside_its_scale(run, tmp_path, rows):
    write_contest(tmp_path)
    train = pd.read_csv(tmp_path / "train.csv")[:rows]
    train.to_csv(tmp_path / "train.csv", index=False)
    run(tmp_path, "blend")
    assert predictions(tmp_path).rating.between(train.rating.min(), train.rating.max()).all()


def folds_of(folder, holdout, most_rows=10**6):
    config = load_config(write_contest(folder, config=f"{QUICK}[holdout]\n{holdout}\n"))
    contest = load_contest(config, Workspace(folder / "out"), Progress(), 1)
    return contest.dataset.events, folds_of_contest(contest, most_rows)


@pytest.mark.parametrize(("share", "count"), [(0.2, 5), (0.25, 4), (0.5, 2)])
def test_random_folds_hide_every_rating_once(tmp_path, share, count):
    events, folds = folds_of(tmp_path, f"share = {share}")
    assert len(folds) == count
    assert sorted(np.concatenate([fold.asked for fold in folds])) == list(range(len(events)))
    assert all((np.flatnonzero(~fold.visible) == fold.asked).all() for fold in folds)


@pytest.mark.parametrize(("path", "folds"), [("some.csv", 1), ("pairs.csv", 5)])
def test_a_given_holdout_is_used_if_its_pairs_have_ratings(run, tmp_path, path, folds):
    given = f'[holdout]\nkind = "given"\npath = "{path}"\nuser = "user"\nitem = "item"\n'
    write_contest(tmp_path, config=QUICK + given)
    pd.read_csv(tmp_path / "train.csv")[::4].to_csv(tmp_path / "some.csv", index=False)
    blend = run(tmp_path, "blend")
    assert len(blend["holdouts"]) == folds
    assert any("at random" in note for note in blend["notes"]) == (folds == 5)


def test_folds_stop_when_the_blend_has_enough_rows(tmp_path):
    _, folds = folds_of(tmp_path, "share = 0.2", most_rows=400)
    assert len(folds) == 2 and sum(len(fold.asked) for fold in folds) == 400


@pytest.mark.parametrize("holdout", ['kind = "last"', 'kind = "cut"', 'kind = "window"\ndays = 30'])
def test_folds_in_time_never_show_a_users_future(run, tmp_path, holdout):
    events, folds = folds_of(tmp_path, holdout)
    assert len(folds) == 3
    for fold in folds:
        latest = np.zeros(events.user.max() + 1)
        np.maximum.at(latest, events.user[fold.visible], events.time[fold.visible])
        assert (events.time[fold.asked] >= latest[events.user[fold.asked]]).all()
        assert not fold.visible[fold.asked].any()
    assert 0.4 < run(tmp_path, "blend")["estimate"] < 1
