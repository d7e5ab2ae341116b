"""`contest trial`."""

import csv
import json

import numpy as np
import pytest

from contest.commands.trial import in_new_arm

USERS = [f"u{number}" for number in range(400)]


@pytest.fixture
def trial(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, rating in (("old", 1), ("new", 2)):
        rows = (f"{user},{item},{rating}\n" for item in "ab" for user in USERS)
        (tmp_path / f"{name}.csv").write_text("user,item,rating\n" + "".join(rows))
    return lambda *arguments, status=0: cli(
        "trial", "old.csv", "new.csv", *arguments, status=status
    )


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.reader(file))[1:]


def test_the_arm_is_a_stable_tenth_that_only_grows_with_the_share():
    ids = [str(number) for number in range(100_000)]
    tenth = in_new_arm(ids, 0.1, "a")
    assert tenth.mean() == pytest.approx(0.1, abs=0.005)
    assert (in_new_arm(ids[::-7], 0.1, "a") == tenth[::-7]).all()
    assert in_new_arm(ids, 0.3, "a")[tenth].all()
    assert in_new_arm(ids, 0.1, "b")[tenth].mean() == pytest.approx(0.1, abs=0.015)


def test_each_user_gets_their_arms_answers_in_the_old_order(trial, tmp_path):
    result = json.loads(trial("--output", "mixed.csv", "--json").stdout)
    arms = dict(rows_of(tmp_path / "mixed.arms.csv"))
    assert 20 < result["users"]["new"] == list(arms.values()).count("new") < 60
    expected = [
        [user, item, "2" if arms[user] == "new" else "1"] for item in "ab" for user in USERS
    ]
    assert rows_of(tmp_path / "mixed.csv") == expected


@pytest.mark.parametrize(
    ("old", "new", "mixed"),
    [
        ("1:5,6\n2:\n", "2:7\n1:8,9", "1:8,9\n2:7\n"),
        (
            "Old model\n1:5\n2:5\n3:5\n4:5\n5:5\n",
            "New model\n1:6\n2:6\n3:6\n4:6\n5:6\n",
            "Old model\n1:6\n2:6\n3:6\n4:6\n5:6\n",
        ),
        (
            'user,item\r\n1,"a\nb"\r\n2,c\r\n',
            "user,item\r\n2,d\r\n1,e\r\n1,f",
            "user,item\r\n1,e\r\n1,f\r\n2,d\r\n",
        ),
    ],
)
def test_lists_and_tables_keep_their_spelling(trial, tmp_path, old, new, mixed):
    (tmp_path / "old.csv").write_bytes(old.encode())
    (tmp_path / "new.csv").write_bytes(new.encode())
    for share, expected in ((0, old), (1, mixed)):
        trial("--share", share, "--output", "mixed.csv")
        assert (tmp_path / "mixed.csv").read_bytes() == expected.encode()


def test_an_id_stays_text_in_the_list_of_arms_which_can_carry_the_outcomes(trial, tmp_path):
    for name in ("old", "new"):
        (tmp_path / f"{name}.csv").write_text("user,item,rating\n=1+1,a,3\n")
    trial("--output", "mixed.csv", "--share", 1)
    assert rows_of(tmp_path / "mixed.arms.csv") == [["'=1+1", "new"]]
    (tmp_path / "churn.csv").write_text("user,arm,churn\n'=1+1,new,1\n")
    result = json.loads(trial("--outcomes", "churn.csv", "--share", 1, "--json").stdout)
    assert result["outcomes"]["means"] == {"old": None, "new": 1}


@pytest.mark.parametrize("header", ["user;score\n", ""])
@pytest.mark.parametrize(
    ("gain", "verdict"), [(2, "higher"), (-2, "lower"), (0.01, "too small to tell")]
)
def test_outcomes_are_compared_with_an_interval(trial, tmp_path, header, gain, verdict):
    chosen = in_new_arm(USERS, 0.1, "trial")
    scores = np.random.default_rng(0).normal(3, 1, len(USERS))
    scores += chosen * (gain + scores[~chosen].mean() - scores[chosen].mean())
    rows = (
        f"{user};{score:.6f}\n".replace(".", ",") for user, score in zip(USERS, scores, strict=True)
    )
    (tmp_path / "survey.csv").write_text(header + "".join(rows) + "stranger;1\n")
    result = json.loads(trial("--outcomes", "survey.csv", "--json").stdout)
    outcomes = result["outcomes"]
    assert outcomes["measured"] == result["users"] and "stranger" in result["notes"][0]
    assert outcomes["difference"] == pytest.approx(gain, abs=1e-5)
    assert outcomes["interval"][0] < gain < outcomes["interval"][1]
    assert outcomes["verdict"] == verdict and verdict in trial("--outcomes", "survey.csv").stdout


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        ({}, ["--output", "old.csv"], "is one of the inputs"),
        ({}, ["--output", "mixed.csv.gz"], "plain text"),
        ({}, [], "Give --output"),
        ({}, ["--output", "mixed.csv", "--share", "10"], "between 0 and 1"),
        ({}, ["--output", "mixed.csv", "--share", "nan"], "between 0 and 1"),
        ({"new.csv": "user,item,rating\nu0,a,1\n"}, ["--output", "mixed.csv"], "399 users"),
        ({"new.csv": "user;item;rating\nu0;a;1\n"}, ["--output", "mixed.csv"], "not laid out like"),
        ({"old.csv": "id,rating\n1,3\n"}, ["--output", "mixed.csv"], "holds the users"),
        (
            {"o.csv": "user,churn\nu0,1\nu1,soon\n"},
            ["--output", "mixed.csv", "--outcomes", "o.csv"],
            "o.csv, line 3",
        ),
        ({"o.csv": "user,churn,age\nu0,1,30\n"}, ["--outcomes", "o.csv"], "--outcome"),
        ({"o.csv": "user,churn\nnobody,1\n"}, ["--outcomes", "o.csv"], "Check its ids"),
        ({"o.csv": ""}, ["--outcomes", "o.csv"], "needs a user and a number"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(trial, tmp_path, files, arguments, message):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in trial(*arguments, status=2).stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
