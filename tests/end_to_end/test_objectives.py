"""Several answers for each target: one run, one submission and one weighted score."""

import json
import shutil

import pytest

from contest.api import Workbench
from tests import ROOT
from tests.support.sessions import KINDS, write_sessions

WEIGHTS = {"clicks": 0.1, "carts": 0.3, "orders": 0.6}
EXAMPLE = (ROOT / "examples" / "otto" / "contest.toml").read_text()
# Clicks find 1 of 2, carts 2 of 3, and orders 20 of 20 + 1.
ANSWERS = {
    1: {"clicks": [1], "carts": [1, 2], "orders": list(range(25))},
    2: {"clicks": [9], "carts": [3], "orders": [99]},
}
ROWS = [(s, kind, items) for s, own in ANSWERS.items() for kind, items in own.items()]
TWENTY = " ".join(map(str, range(20)))
ENTRY = (
    f"session_type,labels\n1_clicks,1\n1_carts,1\n1_orders,{TWENTY}\n"
    "2_clicks,1\n2_carts,3\n2_orders,1\n"
)
KEYS = {
    "labels.jsonl": "".join(
        json.dumps({"session": s, "labels": o}) + "\n" for s, o in ANSWERS.items()
    ),
    "rows.csv": "session_type,labels\n"
    + "".join(f"{s}_{kind},{' '.join(map(str, items))}\n" for s, kind, items in ROWS),
    "events.csv": "session,aid,type\n"
    + "".join(f"{s},{aid},{kind}\n" for s, kind, items in ROWS for aid in items),
}


@pytest.mark.parametrize("name", KEYS)
def test_the_score_is_ottos_for_a_key_in_any_layout(folder, name):
    folder.fill(EXAMPLE)
    result = folder.score(ENTRY, KEYS[name], names=("entry.csv", name))
    assert result["score"] == pytest.approx(0.821429, abs=1e-6)
    assert result["objectives"] == pytest.approx(
        {"clicks": 1 / 2, "carts": 2 / 3, "orders": 20 / 21}
    )


def test_a_key_that_names_no_objective_is_refused(folder):
    folder.fill(EXAMPLE)
    message = folder.score(ENTRY, "session,labels\n1,1 2\n", names=("e.csv", "k.csv"), status=2)
    assert "k.csv, line 2" in message and "no objective's row" in message


def test_without_a_config_the_pooled_total_says_what_it_is(folder):
    names = ("entry.csv", "labels.jsonl")
    result = folder.score(ENTRY, KEYS[names[1]], "--metric", "recall@20", names=names)
    assert "[[objectives]]" in result["notes"][0]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('row_id = "{user}_carts"', 'row_id = "{user}_clicks"', "earlier objective"),
        ('row_id = "{user}_carts"', 'row_id = "carts"', "must use {user}"),
        ("weight = 0.3", "weight = 0", "greater than 0"),
        ('users = "others"', 'answers = ["clicks"]', "has its own"),
        ('answers = "carts"', 'answers = "basket"', "no row has the event type 'basket'"),
    ],
)
def test_a_bad_objective_is_refused_at_its_line(folder, old, new, said):
    write_sessions(folder.path, 40)
    folder.fill(EXAMPLE.replace(old, new))
    line = EXAMPLE[: EXAMPLE.index(old)].count("\n") + 1
    message = folder.cli("blend", *folder.options, status=2).stderr
    assert said in message and f"line {line}:" in message


def test_one_run_answers_every_objective_in_its_own_way(folder):
    write_sessions(folder.path, 3000)

    def run(*arguments):
        return json.loads(folder.cli(*arguments, *folder.options, "--json").stdout)

    result = run("blend", "--quick")
    path, key = result["submission"], ("--key", folder.path / "labels.jsonl")
    assert run("check", path)["targets"] == 3 * 375
    real = run("score", path, *key)
    own = result["objectives"]
    assert result["estimate"] == pytest.approx(sum(WEIGHTS[k] * own[k]["estimate"] for k in KINDS))
    assert result["interval"][0] < real["score"] < result["interval"][1]

    # Only carted items are ordered, and the ranker for orders has learned it.
    rows = dict(
        line.split(",")
        for line in (folder.workspace.out / "submission.csv").read_text().splitlines()
    )
    as_clicks = "".join(f"{row},{rows[row.replace('orders', 'clicks')]}\n" for row in rows)
    own, swapped = (
        run("score", each, *key, "--metric", "mrr@20")["objectives"]["orders"]
        for each in (path, folder.write("swapped.csv", as_clicks))
    )
    assert own > swapped + 0.03

    assert run("blend", "--quick")["previous"]["verdict"] == "same"
    assert run("compare", path, path, *key)["first"] == pytest.approx(real["score"])
    shown = Workbench(folder.path / "contest.toml", folder.workspace.out).explain(
        3000, objective="carts"
    )
    assert " ".join(each.item for each in shown.items) == rows["3000_carts"]
    folder.cli("report", *folder.options)
    assert "one objective at a time" in folder.cli("features", *folder.options, status=2).stderr


def test_rows_follow_the_sample_and_init_finds_them(folder):
    write_sessions(folder.path, 80)
    wanted = [f"{session}_{kind}" for kind in KINDS[::-1] for session in range(80, 90)]
    sample = "session_type,labels\n" + "".join(f"{row},1 2 3\n" for row in wanted)
    config = EXAMPLE.replace(
        'header = ["session_type", "labels"]', 'like = "sample_submission.csv"'
    )
    contest = folder.load(config, sample_submission_csv=sample)
    assert contest.targets.row_ids.to_pylist() == wanted
    assert contest.targets.objectives.tolist() == [2] * 10 + [1] * 10 + [0] * 10

    flat = folder.path / "flat"
    events = "".join(f"{s},{s % 9 + n},{KINDS[n]}\n" for s in range(90) for n in range(3))
    folder.write("flat/train.csv", "session,item,event\n" + events)
    shutil.copy(folder.path / "sample_submission.csv", flat)
    written = folder.cli("init", flat, "--out", flat).stdout
    assert written.count("[[objectives]]") == 3 and 'row_id = "{user}_orders"' in written
