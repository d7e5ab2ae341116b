import gzip
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.contest.commands.fuse.conftest import LOG, as_table, read, write

FUSE = "fuse a.txt b.txt --output out.txt"
A, B = "u2:7,1,5\nu1:4,9,2\n", "u1:9,3,4\nu2:7,5,8\n"
FUSED = "u2:7,5,1\nu1:9,4,3\n"  # u1: 9 has 1/2 + 1, 4 has 1 + 1/3, 3 has 1/2, and 2 has 1/3


def test_votes_by_hand_in_the_first_files_order(run):
    write(a_txt=A, b_txt=B)
    found = run(FUSE)
    assert read("out.txt") == FUSED
    assert (found["method"], found["estimate"]) == ("vote", None)
    run(f"{FUSE} --metric map@1")
    assert read("out.txt") == "u2:7\nu1:9\n"


@pytest.mark.parametrize(
    ("first", "fused"),
    [
        ("\ufeffu2: 7, 1,5,\r\nu1:4,9,2\r\n", "u2:7,5\nu1:9,4\n"),
        ("u2 7 1 5\nu1 4 9 2\n", "u2 7 5\nu1 9 4\n"),
        ("customer,prediction\nu2,7 1 5\nu1,4 9 2\n", "customer,prediction\nu2,7 5\nu1,9 4\n"),
        (
            "user;item;score\nu2;1;.5\nu2;7;.9\nu1;4;3\nu1;9;2\n",
            "user;item;score\nu2;7;2\nu2;5;1\nu1;9;2\nu1;4;1\n",
        ),
        (
            "u1 Q0 4 1 2 t\nu1 Q0 9 2 1 t\n",
            "u1 Q0 9 1 2 contest\nu1 Q0 4 2 1 contest\nu2 Q0 7 1 2 contest\nu2 Q0 5 2 1 contest\n",
        ),
    ],
)
def test_the_output_is_laid_out_like_the_first_file(run, first, fused):
    write(a_txt=first, b_txt=B)
    run("fuse a.txt b.txt b.txt --output out.txt --metric hits@2")
    lines, wanted = read("out.txt").splitlines(), fused.splitlines()
    if "score" in first:  # items 1 and 5 tie for u2
        del lines[2], wanted[2]
    assert lines == wanted


@pytest.mark.parametrize(
    ("title", "prefix"), [("Team a: final\n", ""), ("Our final entry\nof May\n\n", "u")]
)
def test_a_title_above_lists_is_no_user(run, title, prefix):
    clean = "".join(f"{prefix}{user}:7,3\n" for user in range(5))
    write(a_txt=title + clean, b_txt=clean)
    assert "a.txt: the lists start on line" in run(FUSE)["notes"][0]
    assert read("out.txt") == clean
    scored = run("score a.txt --key b.txt --metric hits@2")
    assert (scored["score"], scored["other_users"]) == (10, 0)


@pytest.mark.parametrize("name", ["out.parquet", "out.jsonl", "out.csv"])
def test_scored_lists_go_in_and_any_format_comes_out(run, name):
    columns = {"user": ["u1"] * 3, "item": [2, 4, 9], "score": [-3.0, 0.5, 0.1]}
    pq.write_table(pa.table(columns), "a.parquet")
    write(b_txt=B, key_txt="u1:4\n")
    run(f"fuse a.parquet b.txt --output {name}")
    assert run(f"score {name} --key key.txt --metric mrr@3")["score"] == 1 / 2


def test_the_output_is_compressed_if_its_name_says_so(run):
    write(a_txt=A, b_txt=B)
    run(f"{FUSE}.gz")
    assert gzip.decompress(Path("out.txt.gz").read_bytes()).decode() == FUSED


def test_places_mean_nothing_in_a_file_sorted_by_id(run):
    users = [f"u{number}" for number in range(30)]
    write(a_txt=dict.fromkeys(users, (3, 20, 100)), b_txt=dict.fromkeys(users, (20, 100, 3)))
    assert "a.txt: its lists are sorted by id" in run(FUSE)["notes"][0]
    assert read("out.txt") == read("b.txt")


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({"b_txt": "u8:1\n"}, "", "b.txt and a.txt share no user"),
        ({"b_txt": ""}, "", "b.txt: is empty"),
        ({"b_txt": "u1:\n"}, "", "b.txt: lists no item"),
        ({"key_txt": "u8:1\n"}, "--key key.txt", "key.txt and the entries share no user"),
        ({"key_txt": "u1:09\n"}, "--key key.txt", "none of its answers"),
        ({}, "--output ./b.txt", "is also an input"),
        ({"key_txt": "u1:9\n"}, "--key key.txt --output key.txt", "is also an input"),
        ({"contest_toml": f'metric = "map@2"\n{LOG}'}, "--output log.txt", "is also an input"),
        ({"contest_toml": f'metric = "map@2"\n{LOG}'}, "--metric mae", "another kind"),
        ({"b_txt": "user,item\nu1,x y\nu1,9\n"}, "", "cannot hold the id 'x y'"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(run, files, options, message):
    write(**{"a_txt": A, "b_txt": B, "log_txt": A} | files)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in run(f"{FUSE} {options}", status=2)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_small_key_only_scores_the_vote(run):
    write(a_txt=A, b_txt=B, key_txt="u1:9\nu2:7\nu3:1\n")
    found = run(f"{FUSE} --key key.txt --metric mrr@3")
    assert (found["method"], found["judged"], found["estimate"]) == ("vote", 2, 1)
    assert [entry["score"] for entry in found["entries"]] == [0.75, 1]


@pytest.mark.parametrize(
    "rules",
    [
        '[submission]\nformat = "kaggle"\nrow_id = "{user}_next"\n',
        '[candidates]\npath = "own.txt"\nformat = "lists"\n',
        '[submission.item_map]\npath = "map.csv"\nid = "item"\nto = "code"\n',
    ],
)
def test_a_config_gives_the_layout_and_the_rules(run, rules):
    write(log_txt="u1:9,1\nu2:7,1\nu3:2,3,4,5,6\n", own_txt="u1:4,5,6,9\nu2:2,3,5\nu3:1,7,9\n")
    write(map_csv=as_table("item,code", range(10), "abcdefghij"), key_txt="u1:4\nu2:5\n")
    write(a_txt=A, b_txt=B + "u7:1\n", contest_toml=f'metric = "mrr@3"\n{LOG}{rules}')
    run(FUSE)
    assert run("check out.txt")["ok"]
    assert run("score out.txt --key key.txt")["score"] == 1


@pytest.fixture
def team(run):
    """Three entries that agree on noise, and a lone good one. The key has half of the users."""
    random = np.random.default_rng(0)
    users, answers = [f"u{number}" for number in range(400)], random.integers(60, size=400)
    herd = random.normal(size=(400, 60))
    views = [herd + random.normal(0, 0.7, herd.shape) for _ in range(3)]
    views.append(random.normal(size=herd.shape) + 2.5 * np.eye(60)[answers])
    for name, view in zip("abcd", views, strict=True):
        write(**{f"{name}_txt": dict(zip(users, np.argsort(-view)[:, :4], strict=True))})
    key = {user: [answer] for user, answer in zip(users, answers, strict=True)}
    write(key_txt=dict([*key.items()][:200]), rest_txt=dict([*key.items()][200:]))
    return key


TEAM = "fuse a.txt b.txt c.txt d.txt --output out.txt"


def test_a_key_teaches_whom_to_trust_for_other_users_too(run, team):
    def hits(name, key="rest.txt"):
        return run(f"score {name} --key {key} --metric hits@4")["score"]

    run(TEAM)
    voted = hits("out.txt")
    found = run(f"{TEAM} --key key.txt --threads 1")
    assert hits("out.txt") >= 0.95 * hits("d.txt") > 2 * voted
    assert (found["estimate"], found["best_entry"]) == (hits("out.txt", "key.txt"), "d.txt")
    assert found["best_entry_score"] == hits("d.txt", "key.txt")
    assert found["interval"][0] < found["estimate"] < found["interval"][1]
    first = read("out.txt")
    write(key_txt="".join(reversed(read("key.txt").splitlines(keepends=True))))
    run(f"{TEAM} --key key.txt --threads 3")
    assert read("out.txt") == first


def test_no_user_is_answered_by_a_model_that_saw_their_answer(run, team):
    def lines():
        run(f"{TEAM} --key key.txt")
        return read("out.txt").splitlines()

    before = lines()
    others = read("a.txt").splitlines()[0]
    write(key_txt="\n".join([others, *read("key.txt").splitlines()[1:]]))
    after = lines()
    unchanged = sum(one == other for one, other in zip(before[:200], after, strict=False))
    assert before[0] == after[0]
    assert 40 <= unchanged < 200  # the whole of that user's fold


def test_the_contests_features_find_what_no_entry_knows(run):
    random = np.random.default_rng(0)
    log, key, listed = {}, {}, {}
    for number in range(300):
        taste, user = number % 6, f"u{number}"
        *log[user], answer = taste * 10 + random.permutation(10)[:5]
        decoys = (taste + np.arange(1, 6)) % 6 * 10 + random.integers(10, size=5)
        key[user], listed[user] = [answer], random.permutation([answer, *decoys])
    write(log_txt=log, a_txt=listed, key_txt=key, contest_toml=f'metric = "hitrate@1"\n{LOG}')
    found = run("fuse a.txt --key key.txt --output out.txt")
    assert found["best_entry_score"] < 0.3 < 0.9 < found["estimate"]
    assert run("check out.txt")["ok"]


@pytest.mark.parametrize(
    ("header", "ids"), [("userId;movieId;rating", ["1;1", "1;2"]), ("id,prediction", ["a", "b"])]
)
def test_ratings_are_averaged_in_the_first_files_layout(run, header, ids):
    def table(*values):
        mark = ";" if ";" in header else ","
        return "".join([f"{header}\n", *map(f"{{}}{mark}{{}}\n".format, ids, values)])

    write(a_csv=table(1.5, 4), b_csv=table(2.5))
    assert run("fuse a.csv b.csv --output out.csv")["metric"] == "rmse"
    assert read("out.csv") == table(2, 4)


@pytest.mark.parametrize("with_config", [False, True])
def test_a_key_teaches_the_weights_of_ratings(run, with_config):
    random = np.random.default_rng(0)
    users, items = np.divmod(range(2000), 20)
    actual = random.integers(1, 6, 2000)
    a, b = (actual + random.normal(0.5, [[0.4], [0.8]], (2, 2000))).round(3)

    def table(values, rows=slice(None)):
        return as_table("user,item,rating", users[rows], items[rows], values[rows])

    write(a_csv=table(a), b_csv=table(b, slice(None, None, -1)))
    write(key_csv=table(actual, users < 50), rest_csv=table(actual, users >= 50))
    if with_config:
        columns = 'path = "a.csv"\nuser = "user"\nitem = "item"\n'
        tables = f'[targets]\n{columns}[interactions]\n{columns}rating = "rating"\n'
        write(contest_toml=f'metric = "rmse"\n{tables}')
    found = run("fuse a.csv b.csv --key key.csv --output out.csv")
    on_key, on_rest = (
        run(f"score out.csv --key {name}.csv --metric rmse")["score"] for name in ("key", "rest")
    )
    assert found["estimate"] == pytest.approx(on_key, abs=1e-5)
    best_possible = (1 / 0.4**2 + 1 / 0.8**2 + 1 / 2) ** -0.5
    assert on_rest == pytest.approx(best_possible, abs=0.02)
    assert (found["best_entry"], found["judged"]) == ("a.csv", 50)


def test_the_real_entries_beat_plain_rank_fusion(run, shared_data, cli):
    folder = shared_data / "github-2009"
    cli("fuse", *sorted((folder / "entries").iterdir()), "--output", "out.txt")
    write(key_txt=read(folder / "key.txt"))
    assert run("score out.txt --key key.txt --metric hits@10")["score"] > 1313
