"""The estimate is near the real score where a plain hold-out's is not."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from algos.splits.matching import answer_chances
from submissions.evaluation.metrics import Metric
from tests.support import organiser
from tests.support.folder import TABLE
from tests.support.holdouts import estimate
from tests.support.organiser import drifting


def blended(cli, config):
    """Return what `blend` printed, and the real score."""
    places = ("--config", config, "--out", config.parent, "--json")
    result = json.loads(cli("blend", "--quick", *places).stdout)
    scored = cli("score", result["submission"], "--key", config.with_name("key.csv"), *places)
    return result, json.loads(scored.stdout)["score"]


def test_sessions_whose_tastes_drift(cli, tmp_path):
    split = drifting(pd.DataFrame(), np.random.default_rng(0), moved=0.4)
    result, real = blended(
        cli, organiser.write_contest(split, tmp_path, "mrr@20", "repeats = true", True)
    )
    assert result["estimate"] == pytest.approx(real, rel=0.15)
    assert result["interval"][0] < real < result["interval"][1]


def test_a_hidden_share_of_dense_histories(cli, tmp_path):
    random = np.random.default_rng(0)
    chances = (
        0.8 / np.sqrt(1 + (np.arange(300) - 30 * (np.arange(1500)[:, None] % 10)) % 300) ** 1.5
    )
    user, item = np.nonzero(random.random(chances.shape) < chances)
    split = organiser.at_random(pd.DataFrame({"user": user, "item": item}), random, 0.3)
    result, real = blended(cli, organiser.write_contest(split, tmp_path, "precision@5", "", False))
    assert result["estimate"] == pytest.approx(real, rel=0.1)
    assert result["interval"][0] < real < result["interval"][1]


def test_targets_who_are_all_new_are_answered_from_their_segment(folder):
    log = "user,item\n" + "".join(
        f"{u},{u % 2 * 10 + (u // 2 + n) % 5}\n" for u in range(300) for n in range(3)
    )
    users = "user,side\n" + "".join(f"{u},s{u % 2}\n" for u in range(340))
    config = TABLE + '[targets]\npath = "t.txt"\nformat = "lists"\n'
    folder.fill(config, log_csv=log, u_csv=users, t_txt="\n".join(map(str, range(300, 340))))
    assert "shares no user" in folder.cli("blend", *folder.options, status=2).stderr
    folder.fill(config + '[[users]]\npath = "u.csv"\nid = "user"\ntags = ["side"]')
    result = json.loads(folder.cli("blend", *folder.options, "--json").stdout)
    lists = dict(line.split(":") for line in Path(result["submission"]).read_text().split())
    assert len(lists) == 40
    assert all(int(i) // 10 == int(user) % 2 for user, own in lists.items() for i in own.split(","))


@pytest.mark.parametrize(("metric", "hit", "highest"), [("hits@3", 3, 6), ("ndcg@3", 1, 1)])
def test_no_figure_leaves_the_metrics_range(metric, hit, highest):
    found = estimate(Metric.parse(metric), np.array([hit, hit, 0.0]), np.array([1, 1]))
    assert found.interval[1] == highest and 0 <= found.interval[0] <= found.estimate <= highest


def test_short_histories_count_less_unless_the_organiser_left_them_out():
    lengths = np.repeat([1, 200], 100)
    assert answer_chances(lengths, np.arange(200), 0.2)[[0, -1]] == pytest.approx(
        [0.36, 1], abs=0.01
    )
    assert answer_chances(lengths, np.arange(64, 200), 0.2) == pytest.approx(1, abs=0.01)


def test_feedback_shifts_the_estimate_by_its_mean_gap(bench, first):
    assert first["shifted"] is None
    bench.cli("feedback", 1, first["estimate"] * 0.9, "--out", bench.folder)
    second = bench.run("blend", "--seed", 1)
    gap = -0.1 * first["estimate"]
    assert second["shifted"] == pytest.approx(
        {"estimate": second["estimate"] + gap, "gap": gap, "scores": 1}
    )
    assert "Shifted by the leaderboard" in bench.shown("blend", "--seed", 1)
