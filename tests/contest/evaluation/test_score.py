import json
import subprocess
import sys

import pytest

from tests import IMPORTS_ARE_LAZY
from tests.support.folder import TABLE

ENTRY, KEY = "u1:8,5,9\nu2:6,7,9\n", "u1:5\nu2:6,4\n"
MAP = ("--metric", "map@3")
RATINGS = "user,item,rating\n1,1,4\n1,2,2\n2,1,3\n"
CSV = ("entry.csv", "key.csv")


@pytest.mark.parametrize(
    "entry",
    [
        "u1: 8, 5 ,9\r\nu2 6 7 9",
        "u1:,5\nu2:6,\n",
        "customer_id,prediction\nu1,8 5 9\nu2,6 7 9\n",
        'Who;What\nu1;"8,5,9"\nu2;"6,7,9"\n',
        "My entry\n\nsession_id,item_id,rank\nu1,5,2\nu2,7,2\nu1,8,1\nu2,6,1\n",
        "user\titem\tscore\nu1\t5\t0.5\nu1\t8\t0.9\nu2\t6\t1\n",
        "user,item\nu1,8\nu2,6\nu1,5\n",
        "user,item_1,item_2\nu1,8,5\nu2,6,\n",
        "u1 Q0 5 1 2.0 t\nu1 Q0 8 2 2.0 t\nu2 Q0 7 1 1 t\nu2 Q0 6 2 3 t\n",
    ],
)
def test_every_submission_format(folder, entry):
    assert folder.score(entry, KEY, *MAP)["score"] == 0.5


@pytest.mark.parametrize(
    "key",
    [
        "u1 5\nu2 6 4\n",
        "u1,5\nu2,6\nu2,4\nu2,4\n",
        "user,item,timestamp\nu1,5,8\nu2,6,7\nu2,4,9\n",
        "rating;movieId;userId\n8;5;u1\n7;6;u2\n9;4;u2\n",
        "user,item,relevance\nu1,5,1\nu1,8,0\nu2,6,2\nu2,4,1\n",
        "id,prediction,Usage\nu1,5,Public\nu2,6 4,Private\nu3,1,Ignored\nu4,,Public\n",
        "u1 0 5 1\nu1 0 8 0\nu2 0 6 2\nu2 0 4 1\n",
    ],
)
def test_every_key_format_and_no_extra_column_is_an_answer(folder, key):
    found = folder.score(ENTRY, key, *MAP)
    assert (found["score"], found["users"]) == (0.5, 2)


def test_json_lines_with_lists(folder):
    key = '{"session": "u1", "labels": [5]}\n{"session": "u2", "labels": [6, 4]}'
    assert folder.score(ENTRY, key, *MAP, names=("entry.txt", "key.jsonl"))["score"] == 0.5


def test_a_long_table_keeps_ids_with_spaces(folder):
    table = "CustomerID,StockCode\n1,BANK CHARGES\n1,22423\n"
    assert folder.score(table, table, "--metric", "hits@5", names=CSV)["score"] == 2


def test_a_score_for_each_usage(folder):
    key = "id,Expected,Usage\nu1,8,Public\nu2,7,Private\n"
    assert folder.score(ENTRY, key, *MAP)["usage"] == {"Private": 0.5, "Public": 1}


def test_liked_picks_the_answers_of_a_key_with_ratings(folder):
    folder.fill("liked = 4\n" + TABLE + 'rating = "stars"')
    assert folder.score(ENTRY, "user,item,stars\nu1,5,4\nu1,8,3.5\n")["score"] == 0.5


@pytest.mark.parametrize(
    ("key", "words"),
    [
        ("u1,5,4\nu1,6,3\n", "--lists"),
        ("u1\t5\t4.5\nu2\t6\t3.0\n", "--lists"),
        ("user,a,b\nu1,5,8\n", "cannot tell which"),
        ("1:5\n2:6\n", "one has 'u1', the other '1'"),
        ("u1\nu2\n", "no answer"),
        ("", "is empty"),
        ("\xa0\n,,\n", "is empty"),
        ("u1:5.0\n", "has the item '5.0', and the submission has '5'"),
        ("u" * 300 + ":5", "longer than the limit"),
        ('user,labels\nu1,"[5, 6]"\n', "brackets"),
    ],
)
def test_doubtful_keys_are_errors(folder, key, words):
    assert words in folder.score(ENTRY, key, *MAP, status=2)


def test_lists_settles_the_doubt(folder):
    assert folder.score(ENTRY, "u1,5,4\nu1,8,3\n", "--metric", "hits@3", "--lists")["score"] == 2


def test_the_2009_example_when_trimmed(folder):
    entry = "1: 50,60\n2: 60,50\n3:1,2,3,4,5,6,7,8,9,10,50\n4:60\n4:50\n5:50\n5:50\n6:60,50\r\n9:50"
    found = folder.score(entry, "".join(f"{n}:50\n" for n in range(1, 8)), "--metric", "hits@10")
    assert [found[name] for name in ("score", "missing_users", "other_users")] == [5, 1, 1]


def test_the_convention_is_printed(folder, cli):
    key = folder.write("key.txt", KEY)
    assert "min(3, answers)" in cli("score", key, "--key", key, *MAP).stdout


@pytest.mark.parametrize(
    "entry",
    [
        "userId,movieId,rating\n2,1,3\n1,2,4\n1,1,4.5\n3,3,1\n",
        "User;Item;Prediction\n2;1;3\n1;2;4,0\n1;1;4,5\n",
        "2::1::3::99\n1::2::4::99\n1::1::4.5::99\n",
    ],
)
def test_ratings_are_matched_by_pair(folder, entry):
    found = folder.score(entry, RATINGS, "--metric", "mae", "--cost", "2.5", names=CSV)
    assert (found["score"], found["rmse"]) == pytest.approx((2.5 / 3, (4.25 / 3) ** 0.5))
    assert [found[name] for name in ("precision", "cost", "users")] == [0.5, 2.5, 2]


@pytest.mark.parametrize(
    ("row", "words"),
    [("2,1,", "line 4: rating ''"), ("2,1,x", "line 4: rating 'x'"), ("2,2,3", "'2 / 1'")],
)
def test_bad_predictions(folder, row, words):
    entry = RATINGS.replace("2,1,3", row)
    assert words in folder.score(entry, RATINGS, "--metric", "rmse", names=CSV, status=2)


@pytest.mark.skipif(not IMPORTS_ARE_LAZY, reason="every import is made at once")
def test_score_loads_nothing_heavy(folder):
    folder.fill(TABLE, entry_csv="user,prediction\nu1,5 6\n", key_txt=KEY)
    script = (
        "import sys; from contest.cli import main\n"
        "main(['score', 'entry.csv', '--key', 'key.txt'], standalone_mode=False)\n"
        "print({'numba', 'sklearn', 'lightgbm', 'pandas', 'scipy'} & set(sys.modules))"
    )
    run = subprocess.run([sys.executable, "-c", script], cwd=folder.path, capture_output=True)
    assert run.stdout.decode().splitlines()[-1] == "set()"


def test_the_real_entries_score_as_plain_python_says(shared_data, cli):
    def read(path):
        lines = (line.split(":") for line in path.read_text().splitlines())
        return {user: items.strip().split(",")[:10] for user, items in lines}

    key = shared_data / "github-2009" / "key.txt"
    answers, scores = read(key), {}
    for path in (key.parent / "entries").glob("*.txt"):
        found = json.loads(cli("score", path, "--key", key, "--metric", "hits@10", "--json").stdout)
        entry = read(path)
        assert found["score"] == sum(answers[user][0] in entry.get(user, ()) for user in answers)
        scores[path.stem] = found["score"]
    assert len(scores) == 13 and scores["xlvector"] == 1_360


OTTO = (
    '{"session": 1, "labels": {"clicks": 5, "carts": [6, 7]}}\n'
    '{"session": 2, "labels": {"clicks": 8, "carts": []}}\n'
)
OTTO_ENTRY = "session_type,labels\n1_clicks,5 6\n1_carts,7 9\n2_clicks,8 1\n2_carts,8 1\n"


def test_a_key_with_answers_by_event_type(folder):
    options, names = ("--metric", "recall@2", "--average", "pooled"), ("entry.csv", "key.jsonl")
    found = folder.score(OTTO_ENTRY, OTTO, *options, names=names)
    assert (found["score"], found["usage"]) == (3 / 4, {"Carts": 1 / 2, "Clicks": 1})
    broken = OTTO + '{"session": 3, "labels": 4}\n'
    assert "line 3" in folder.score(OTTO_ENTRY, broken, *options, names=names, status=2)
    own = '[holdout]\nanswers = ["carts"]\n[submission]\nrow_id = "{user}_carts"\n'
    folder.fill(f'{TABLE}event = "type"\n{own}format = "kaggle"\n')
    assert folder.score(OTTO_ENTRY, OTTO, *options, names=names)["score"] == 1 / 2
