import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests import IMPORTS_ARE_LAZY, ROOT
from tests.contest.commands.fuse.conftest import LOG, as_table, write

COMPARE = "compare a.txt b.txt --key key.txt"
RATINGS = "compare a.csv b.csv --key key.csv --metric rmse"


def hitting(users):
    return {f"u{user}": ["x", "yes" if user in users else "no"] for user in range(100)}


@pytest.fixture
def entries(run):
    """Users 0 to 49 have one item, 50 to 89 have five, and the rest none."""
    log = {f"u{user}": "pp" if user < 50 else "pqrst" for user in range(90)}
    key = {f"u{user}": ["yes"] for user in range(100)}
    write(a_txt=hitting(range(25)), b_txt=hitting(range(5, 70)), key_txt=key, log_txt=log)


def test_counts_wins_and_the_verdict(run, entries, cli):
    found = run(f"{COMPARE} --metric hits@2")
    assert [found[name] for name in ("first", "second", "difference")] == [25, 65, 40]
    assert [found[name] for name in ("wins", "losses", "ties")] == [45, 5, 50]
    assert found["interval"] == pytest.approx([40 - 11.4, 40 + 11.4], abs=1.5)  # 1.96 sqrt(34)
    assert (found["better"], found["groups"]) == ("second", {})
    assert (
        "A is better"
        in cli(*["compare", "b.txt", "a.txt", "--key", "key.txt", "--metric", "map@2"]).stdout
    )


def test_a_file_does_not_differ_from_itself(run, entries):
    found = run("compare a.txt a.txt --key key.txt --metric ndcg@2")
    assert found["first"] == pytest.approx(0.25 / np.log2(3))
    assert (found["interval"], found["p_value"], found["better"]) == ([0, 0], 1, None)


@pytest.mark.parametrize("layout", ["", '[submission]\nrow_id = "{user}_next"\n'])
def test_groups_go_by_distinct_items(run, entries, layout):
    write(contest_toml=f'metric = "hits@2"\n{LOG}{layout}')
    groups = run(COMPARE)["groups"]
    found = {name: (part["users"], part["difference"]) for name, part in groups.items()}
    assert found == {"cold": (10, 0), "light": (50, 20), "medium": (40, 20)}


def test_rows_with_ids_are_in_their_users_groups(run, entries):
    targets = '[targets]\npath = "rows.csv"\nuser = "user"\nid = "id"\n'
    write(contest_toml=f'metric = "hits@1"\n{LOG}{targets}', rows_csv="id,user\nr1,u0\nr2,u60\n")
    write(a_txt="r1:p\nr2:q\n", b_txt="r1:q\nr2:q\n", key_txt="r1:q\nr2:q\n")
    wins = {name: part["wins"] for name, part in run(COMPARE)["groups"].items()}
    assert wins == {"light": 1, "medium": 0}


def test_files_for_different_users_are_refused(run, entries):
    write(a_txt="u1:yes\n", b_txt="u2:yes\n")
    assert "different users" in run(f"{COMPARE} --metric hits@2", status=2)
    write(b_txt="other:yes\n")
    assert "b.txt and key.txt share no user" in run(f"{COMPARE} --metric hits@2", status=2)


def write_ratings(users, **files):
    items = range(len(users))
    write(**{name: as_table("user,item,rating", users, items, own) for name, own in files.items()})


def test_ratings_by_hand(run):
    write_ratings([1, 1, 2, 3], key_csv=[2, 3, 5, 4], a_csv=[4, 5, 5, 4], b_csv=[2, 3, 4, 4])
    found = run(f"{RATINGS} --cost 2.5")
    assert (found["first"], found["second"]) == pytest.approx((2**0.5, 0.5))
    assert found["difference"] == pytest.approx(0.5 - 2**0.5)
    assert [found[name] for name in ("users", "wins", "losses", "ties")] == [3, 1, 1, 1]
    assert (found["saving"]["false_positives"], found["saving"]["cost_saved"]) == ([2, 0], 5)


def test_ratings_are_drawn_by_user(run):
    actual, errors = np.full(40, 3), np.random.default_rng(0).normal(size=(2, 40)) * [[1], [0.2]]
    found = []
    for times in (1, 10):
        key, a, b = np.tile([actual, *(actual + errors.round(2))], times)
        write_ratings(np.tile(range(40), times), key_csv=key, a_csv=a, b_csv=b)
        found.append(run(RATINGS))
    assert found[1]["interval"] == pytest.approx(found[0]["interval"], abs=0.03)
    assert found[1]["better"] == "second"


@pytest.mark.skipif(not IMPORTS_ARE_LAZY, reason="every import is made at once")
def test_compare_loads_no_heavy_library(entries):
    write(contest_toml=f'metric = "hits@2"\n{LOG}')
    arguments = [str(Path(part).resolve()) if "." in part else part for part in COMPARE.split()]
    command = [sys.executable, "-X", "importtime", "-m", "contest", *arguments]
    command += ["--config", str(Path("contest.toml").resolve())]
    root = ROOT
    done = subprocess.run(command, capture_output=True, text=True, check=True, cwd=root)
    assert "medium" in done.stdout
    assert not [name for name in ("numba", "scipy", "pandas", "lightgbm") if name in done.stderr]
