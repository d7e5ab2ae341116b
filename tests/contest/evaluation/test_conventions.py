"""Grades, score columns and settings: each means what it says, or is refused."""

from math import log2

import pytest

from contest.config import load_config
from contest.errors import ContestError
from contest.escapes import printable
from contest.loading.layout import layout_of
from tests.support.folder import TABLE

GRADED = "user,item,relevance\nu,a,3\nu,b,1\nu,c,0\n"
RATED = TABLE.replace("map@3", "rmse") + 'rating = "r"\n{}[targets]\npath = "log.csv"\n'
RATED += 'user = "user"\nitem = "item"\n'
CSV = ("entry.csv", "key.csv")


@pytest.mark.parametrize(("gain", "top"), [("linear", 3), ("exponential", 7)])
def test_ndcg_counts_grades(folder, gain, top):
    options = ("--metric", "ndcg@3", "--gain", gain)
    found = folder.score("u:b,c,a\n", GRADED, *options, names=("entry.txt", "key.csv"))
    assert found["score"] == pytest.approx((1 + top / 2) / (top + 1 / log2(3)))


def test_a_keys_rows_with_score_zero_are_no_answers(folder):
    key = GRADED.replace("relevance", "score")
    found = folder.score("u:c,a\n", key, "--metric", "mrr@3", names=("entry.txt", "key.csv"))
    assert found["score"] == 0.5


def test_a_score_column_that_counts_up_is_refused(folder):
    entry = "user,item,score\nu,a,1\nu,b,2\nu,c,3\n"
    assert "`rank`" in folder.score(entry, GRADED, "--metric", "mrr@3", names=CSV, status=2)


@pytest.mark.parametrize(
    ("header", "roles"),
    [
        ('["user", "item", "score"]', ("user", "item", "score")),
        ('["item_id", "user_id", "rank"]', ("item", "user", "rank")),
        ('["user", "b", "c"]', ("user", "item", "rank")),
    ],
)
def test_a_long_submission_holds_what_its_header_says(folder, header, roles):
    path = folder.write("contest.toml", f'{TABLE}[submission]\nformat = "long"\nheader = {header}')
    assert layout_of(load_config(path)).roles == roles


@pytest.mark.parametrize(
    ("config", "key"),
    [
        (TABLE + '[targets]\npath = "t.csv"\nuser = "user"\ntime = "t"', "time"),
        (TABLE + '[scoring]\ngain = "exponential"', "gain"),
        (TABLE + 'time_format = "%Y"', "time_format"),
        (TABLE + 'decimal = ","', "decimal"),
        (TABLE + "[blend]\nrows = 1000", "rows"),
        (TABLE + '[[users]]\npath = "u.csv"\nid = "user"\nlinks = ["home"]', "links"),
        ("repeats = true\n" + RATED.format(""), "repeats"),
        (RATED.format('weight = "w"\n'), "weight"),
        (RATED.format("") + "[holdout]\nitems = 3", "items"),
        (RATED.format("") + '[submission]\nformat = "trec"', "format"),
    ],
)
def test_a_setting_without_effect_is_refused_at_its_line(folder, config, key):
    line = 1 + [each.split(" =")[0] for each in config.splitlines()].index(key)
    with pytest.raises(ContestError, match=f"line {line}: .*{key}.*Remove it"):
        load_config(folder.write("contest.toml", config))


def test_a_column_that_only_a_plug_in_can_read_is_kept_for_it(folder):
    config = RATED.format('weight = "w"\n') + '[sources.mine]\nplugin = "mine.py"'
    assert load_config(folder.write("contest.toml", config)).interactions[0].weight == "w"


def test_control_characters_are_spelt_out():
    assert printable("zoë\x1b[2J\n\u202e", keep="\n") == "zoë\\x1b[2J\n\\u202e"


@pytest.mark.parametrize(
    ("metric", "expected"),
    [("R-precision@500", (1 / 3 + 0 + 0) / 3), ("clicks@500", (0 + 2 + 51) / 3)],
)
def test_spotifys_metrics(folder, metric, expected):
    misses = ",".join(f"x{n}" for n in range(20))
    entry, key = f"1:x,a,y,b,z\n2:{misses},a\n3:x\n", "1:a,b,c\n2:a\n3:a\n"
    assert folder.score(entry, key, "--metric", metric)["score"] == pytest.approx(expected)
