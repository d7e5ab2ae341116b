"""Contests that give the rows to rank, from the files to the submission."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, ndcg_score, roc_auc_score

from algos.data.candidates import Candidates
from blending.features.table import Feature
from blending.requests.features import within_list
from contest.api import Table, Workbench
from tests.support.requests import COLUMNS, QUICK, made_up_log, scored, split, write_requests


@pytest.mark.parametrize("effect", ["position", "price", "liking"])
def test_a_planted_effect_is_found_and_the_estimate_holds(run, tmp_path, effect):
    strength = {"position": 0.8, "price": 1.5, "liking": 3}[effect]
    options = write_requests(tmp_path, made_up_log(**{effect: strength}), more=QUICK)
    estimate, score = run("blend", *options)["estimate"], scored(run, tmp_path, options)
    assert score > 0.7 and abs(estimate - score) < 0.06


def test_with_no_pattern_the_estimate_is_at_chance(run, tmp_path):
    result = run("blend", *write_requests(tmp_path, made_up_log(3000), more=QUICK))
    assert result["interval"][0] < 0.5 < result["interval"][1] < 0.56


def test_a_log_sorted_by_its_labels_teaches_no_position(run, tmp_path):
    log = made_up_log().sort_values(["request", "clicked"], ascending=[True, False])
    assert run("blend", *write_requests(tmp_path, log, more=QUICK))["estimate"] < 0.57


def test_later_requests_do_not_change_earlier_ranks(run, tmp_path):
    log = made_up_log(price=1, liking=1)
    options = write_requests(tmp_path, log, more=QUICK)
    path = run("blend", *options)["submission"]
    whole = pd.read_csv(path)
    test = pd.read_csv(tmp_path / "test.csv")
    split(test, 0.4)[0].to_csv(tmp_path / "test.csv", index=False)
    assert "Using the blend stored" in run("blend", *options)["notes"][0]
    part = pd.read_csv(path)
    assert 0 < len(part) < len(whole) and part.equals(whole[: len(part)])


def test_look_ahead_does_read_later_requests(cli, tmp_path):
    options = write_requests(tmp_path, made_up_log(300), columns=f"{COLUMNS}\nlook_ahead = true")
    cli("features", *options)
    table = pd.read_parquet(tmp_path / "out" / "features" / "targets.parquet")
    test = pd.read_csv(tmp_path / "test.csv")
    wanted = test.groupby("item").time.shift(-1) - test.time
    longest = np.ptp(pd.read_csv(tmp_path / "train.csv").time) / 3.5
    assert np.allclose(table["item__gap_after"], wanted.clip(upper=longest), equal_nan=True)


def test_chances_follow_requests_that_choose_nothing(run, tmp_path):
    log = made_up_log(3000, price=1)
    log["keen"] = log.request % 2
    log["clicked"] *= log.keen | (log.request % 10 == 0)
    columns = 'numbers = ["price", "keen"]'
    options = write_requests(tmp_path, log, "logloss", columns, more=QUICK)
    test = split(log)[1].assign(
        chance=pd.read_csv(run("blend", *options)["submission"]).score.values
    )
    means = test.groupby("keen")[["chance", "clicked"]].mean()
    assert np.allclose(means.chance, means.clicked, atol=0.015)
    assert scored(run, tmp_path, options) == pytest.approx(log_loss(test.clicked, test.chance))


@pytest.mark.parametrize("fill", [None, 0])
def test_a_column_that_gives_the_label_away_stops_the_run(cli, tmp_path, fill):
    log = made_up_log(300)
    log["dwell"] = log.clicked * 30.0
    options = write_requests(tmp_path, log, columns='numbers = ["price", "dwell"]')
    test = pd.read_csv(tmp_path / "test.csv")
    test.assign(dwell=fill).to_csv(tmp_path / "test.csv", index=False)
    assert "`dwell` gives the label away" in cli("blend", *options, status=2).output
    test.drop(columns="dwell").to_csv(tmp_path / "test.csv", index=False)
    assert "dwell" in cli("blend", *options, status=2).output


@pytest.mark.parametrize("column", ["user", "time"])
def test_a_request_with_two_users_or_times_is_refused_by_line(cli, tmp_path, column):
    log = made_up_log(50)
    log.loc[1, column] += 1
    output = cli("blend", *write_requests(tmp_path, log), status=2).output
    assert "train.csv, line 3" in output and f"one {column}" in output


def test_a_chosen_item_that_was_not_shown_is_refused_by_line(cli, tmp_path):
    (tmp_path / "a.jsonl").write_text(
        '{"r": 1, "shown": [1, 2], "got": [2]}\n{"r": 2, "shown": [1, 2], "got": [3]}\n'
    )
    (tmp_path / "contest.toml").write_text(
        'metric = "auc"\ntargets.path = "a.jsonl"\n'
        'requests = {path = "a.jsonl", id = "r", item = "shown", chosen = "got"}\n'
    )
    output = cli("blend", "--config", tmp_path / "contest.toml", "--out", tmp_path, status=2).output
    assert "a.jsonl, line 2" in output and "does not show" in output


def test_too_short_a_log_is_refused(cli, tmp_path):
    assert "longer log" in cli("blend", *write_requests(tmp_path, made_up_log(8)), status=2).output


def test_grades_with_no_item_user_or_time_from_svmlight(run, tmp_path):
    random = np.random.default_rng(0)
    for name, first in (("train", 0), ("test", 200)):
        x = random.normal(size=(1600, 2))
        grades = np.digitize(x[:, 0], [0, 1])
        lines = (
            f"{g} qid:{first + n // 8} 1:{a} 2:{b}\n"
            for n, (g, (a, b)) in enumerate(zip(grades, x, strict=True))
        )
        (tmp_path / f"{name}.svm").write_text("".join(lines))
    (tmp_path / "contest.toml").write_text(
        'metric = "ndcg"\ntargets.path = "test.svm"\nblend.trees = 60\n'
        'requests = {path = "train.svm", id = "qid", label = "label", numbers = "f*"}\n'
        'submission = {file = "scores.txt", format = "rows", user_column = false}\n'
    )
    result = run("blend", "--config", tmp_path / "contest.toml", "--out", tmp_path)
    scores = np.loadtxt(result["submission"])
    assert ndcg_score(grades.reshape(-1, 8), scores.reshape(-1, 8)) > 0.97


class TestCommands:
    @pytest.fixture(scope="class")
    @classmethod
    def made(cls, cli, tmp_path_factory):
        path = tmp_path_factory.mktemp("requests")
        options = write_requests(path, made_up_log(price=1.5, n_users=150), more=QUICK)
        cli("blend", *options)
        return path, options, path / "out" / "submission.csv"

    def test_score_is_scikit_learns_with_or_without_the_config(self, run, made):
        path, options, file = made
        both = pd.read_csv(file).merge(pd.read_csv(path / "key.csv"))
        wanted = np.mean([roc_auc_score(g.clicked, g.score) for _, g in both.groupby("request")])
        assert scored(run, path, options) == pytest.approx(wanted)
        both.drop(columns="score").to_csv(path / "k.csv", index=False)
        both.drop(columns="clicked").to_csv(path / "s.csv", index=False)
        alone = run("score", path / "s.csv", "--key", path / "k.csv", "--metric", "auc")
        assert alone["score"] == pytest.approx(wanted)

    def test_check_names_each_fault(self, cli, made):
        path, options, file = made
        cli("check", file, *options)
        top, *lines = file.read_text().splitlines()
        for rule, own in {
            "missing row": lines[1:],
            "repeated row": [lines[0], *lines],
            "unknown row": [*lines, "7,7,0.5"],
            "wrong order": lines[::-1],
        }.items():
            (path / "bad.csv").write_text("\n".join([top, *own]))
            report = json.loads(cli("check", path / "bad.csv", *options, "--json", status=1).stdout)
            assert [fault["rule"] for fault in report["faults"]] == [rule]

    def test_compare_and_fuse_prefer_the_blend_to_noise(self, cli, run, made):
        path, options, file = made
        noise, key = pd.read_csv(file), ("--key", path / "key.csv")
        noise.assign(score=np.random.default_rng(0).random(len(noise))).to_csv(
            path / "noise.csv", index=False
        )
        assert run("compare", path / "noise.csv", file, *key, *options)["better"] == "second"
        files = (path / "noise.csv", file, "--output", path / "fused.csv")
        assert run("fuse", *files, *key, *options)["estimate"] > scored(run, path, options) - 0.01
        cli("check", path / "fused.csv", *options)

    def test_run_all_explain_and_report_name_the_price(self, cli, run, made):
        path, options, file = made
        assert max(run("run-all", *options)["sources"], key=lambda s: s["score"])["name"] == "price"
        assert run("run", "popular", *options)["sources"][0]["name"] == "popular"
        rows = pd.read_csv(file).query("request == request.max()")
        why = run("explain", rows.request.max(), *options)
        assert [int(e["item"]) for e in why["items"]] == list(rows.sort_values("score").item)[::-1]
        assert why["in_submission"] and why["items"][0]["reasons"][0]["text"] == "its price"
        cli("report", *options)
        assert "its price" in (path / "out" / "report.html").read_text()

    def test_scores_from_outside_are_judged_and_a_leak_is_refused(self, cli, run, made, tmp_path):
        options = (*made[1][:2], "--out", tmp_path)
        cli("features", *options)
        rows = pd.concat(
            pd.read_parquet(tmp_path / "features" / f"{n}.parquet") for n in ("judged", "targets")
        )
        rows.assign(score=-rows.price__value)[["row", "score"]].to_csv(
            tmp_path / "s.csv", index=False
        )
        result = run("blend", "--scores", tmp_path / "s.csv", *options)
        assert result["estimate"] == pytest.approx(result["best_source_score"], abs=1e-3)
        rows.assign(score=rows.label.fillna(0))[["row", "score"]].to_csv(
            tmp_path / "s.csv", index=False
        )
        assert (
            "trained on the judged"
            in cli("blend", "--scores", tmp_path / "s.csv", *options, status=2).output
        )

    def test_anneal_a_group_and_an_edit_by_hand(self, run, made, tmp_path):
        options = (*made[1][:2], "--out", tmp_path)
        first = run("blend", "--method", "anneal", *options)
        assert first["estimate"] > 0.75 and first["groups"]["medium"]["weights"]["price"] == -1
        stored = next(tmp_path.rglob("blend.json"))
        document = json.loads(stored.read_text())
        for group in document["groups"].values():
            group["weights"] = {"price": 1}
        stored.write_text(json.dumps(document))
        assert run("blend", *options)["estimate"] < 0.25
        own = run("blend", "--group", "cold", "--method", "lightgbm", *options)
        assert own["groups"]["medium"]["method"] == "anneal"

    def test_tune_runs_its_trials(self, run, made, tmp_path):
        assert run("tune", "--trials", 3, *made[1][:2], "--out", tmp_path)["trials"] == 3

    def test_init_recognises_the_log(self, run, cli, made, tmp_path):
        cli("init", made[0], "--out", tmp_path)
        result = run("blend", "--config", tmp_path / "contest.toml", "--out", tmp_path)
        assert result["metric"] == "auc" and result["estimate"] > 0.75

    def test_frames_give_what_files_give(self, made, tmp_path):
        train, test = (pd.read_csv(made[0] / f"{name}.csv") for name in ("train", "test"))
        roles = {
            "id": "request",
            "user": "user",
            "time": "time",
            "item": "item",
            "label": "clicked",
        }
        log = Table(train, **roles, numbers=["price"], tags=["genre"])
        bench = Workbench.from_frames(
            metric="auc", requests=log, targets=test, blend={"trees": 60}, out=tmp_path
        )
        bench.blend()
        assert np.allclose(bench.submission(), pd.read_csv(made[2]))


def test_a_top_n_contest_gives_each_candidate_a_chance(cli, run, tmp_path):
    random, rows, pairs, key = np.random.default_rng(0), [], [], []
    for user in range(400):
        answer, *history = random.choice(20, 7, replace=False) + user % 10 * 20
        others = random.choice(np.setdiff1d(range(200), [answer, *history]), 19, replace=False)
        rows += [(user, item) for item in history]
        pairs += [(user, item) for item in sorted([answer, *others])]
        key.append((user, answer))
    for name, own in {"log": rows, "pairs": pairs, "key": key}.items():
        pd.DataFrame(own, columns=["user", "item"]).to_csv(tmp_path / f"{name}.csv", index=False)
    (tmp_path / "contest.toml").write_text(
        'metric = "ndcg@5"\nsubmission.format = "rows"\n'
        'interactions = {path = "log.csv", user = "user", item = "item"}\n'
        'candidates = {path = "pairs.csv", user = "user", item = "item"}\n'
    )
    options = ("--config", tmp_path / "contest.toml", "--out", tmp_path / "out")
    file = run("blend", *options)["submission"]
    cli("check", file, *options)
    found = pd.read_csv(file)
    assert sorted(zip(found.user, found.item, strict=True)) == pairs
    is_answer = np.array([pair in set(key) for pair in zip(found.user, found.item, strict=True)])
    likely = found.score > 0.15
    assert found.score[likely].mean() == pytest.approx(is_answer[likely].mean(), abs=0.07)
    assert (
        found.score.sum() == pytest.approx(400, rel=0.15) and scored(run, tmp_path, options) > 0.6
    )
    assert run("explain", 7, *options)["in_submission"]


def test_a_choice_that_the_interactions_hold_too_counts_once(run, tmp_path):
    log = made_up_log(300)
    more = '[interactions]\npath = ["clicks.csv", "copy.csv"]\n'
    more += 'user = "user"\nitem = "item"\ntime = "time"\n'
    options = write_requests(tmp_path, log, more=more + QUICK)
    clicks = split(log)[0].query("clicked == 1")
    for name in ("clicks.csv", "copy.csv"):
        clicks.assign(time=clicks.time + 5)[::2].to_csv(tmp_path / name, index=False)
    run("blend", *options)
    why = run("explain", log.request.max(), *options)
    own = clicks[clicks.user == int(why["user"])].item.astype(str)
    assert {seen["item"]: seen["rows"] for seen in why["history"]} == dict(own.value_counts())


def test_every_view_of_a_constant_is_constant():
    lists = Candidates(
        np.array([0, 3, 10]), np.arange(10, dtype=np.int32), np.zeros(10, np.float32)
    )
    views = dict(within_list(Feature("rate", "request", "rate"), np.full(10, 0.7), lists))
    assert all(np.ptp(values) == 0 for values in views.values())


@pytest.mark.parametrize("kind", ["text", "vectors"])
def test_a_query_is_set_against_its_rows(run, tmp_path, kind):
    log = made_up_log(600, liking=4)
    for name, tastes in {"asked": log.user % 4, "offered": log.item % 4}.items():
        log[name] = np.array(["red hat", "blue shoe", "green tie", "grey sock"])[tastes]
        log[[f"{name}_{n}" for n in range(4)]] = np.eye(4)[tastes]
    names = '["asked", "offered"]' if kind == "text" else '["asked_*", "offered_*"]'
    best = run("run-all", *write_requests(tmp_path, log, columns=f"{kind} = {names}"))["sources"][0]
    assert ("words in" if kind == "text" else "cosine") in best["name"] and best["score"] > 0.75


def test_a_list_of_ten_thousand_rows_is_ranked_and_a_longer_one_refused(cli, run, tmp_path):
    log = made_up_log(200, price=2)
    last = log[-1:].iloc[[0] * 10_000].assign(request=9999, item=range(10_000), price=range(10_000))
    options = write_requests(
        tmp_path, pd.concat([log, last]), columns='numbers = ["price"]', more=QUICK
    )
    scores = pd.read_csv(run("blend", *options)["submission"]).score[-10_000:]
    assert scores[:1000].mean() > 2 * scores[-1000:].mean()
    write_requests(tmp_path, pd.concat([log, last, last[:1]]), columns='numbers = ["price"]')
    assert "limit of 10,000" in cli("blend", *options, status=2).output


@pytest.mark.parametrize("roles", [*product(["user", ""], ["time", ""], ["item", ""])])
def test_any_of_user_time_and_item_may_be_absent(cli, run, tmp_path, roles):
    log, columns = made_up_log(300, price=2), "".join(f'{n} = "{n}"\n' for n in roles if n)
    options = write_requests(tmp_path, log, more=QUICK, columns=columns + 'numbers = ["price"]')
    options[1].write_text(options[1].read_text().replace('item = "item"\n', "", 1))
    result = run("blend", *options)
    cli("check", result["submission"], *options)
    assert result["estimate"] > 0.7
    assert run("explain", log.request.max(), *options)["in_submission"]


def test_a_plug_in_scores_the_shown_rows(run, tmp_path):
    (tmp_path / "mine.py").write_text(
        "def score(batch, model):\n"
        "    users, items = (t['id'].astype(int).to_numpy() for t in (batch.users, batch.items))\n"
        "    return 1.0 * (users[:, None] % 4 == items % 4)\n"
    )
    more = '[sources.mine]\nplugin = "mine.py"\n'
    options = write_requests(tmp_path, made_up_log(400, liking=4), more=more)
    assert run("run", "mine", *options)["sources"][0]["score"] > 0.68
