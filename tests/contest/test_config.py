import pytest
from pydantic import BaseModel, ConfigDict, Field

from contest.config import load_config
from contest.errors import ContestError
from tests.support.folder import TABLE


class Knn(BaseModel):
    model_config = ConfigDict(extra="forbid")
    neighbours: int = Field(100, ge=1)


def test_defaults(folder):
    config = load_config(folder.write("contest.toml", "\ufeff" + TABLE.replace("\n", "\r\n")))
    assert (config.holdout.kind, config.holdout.items, config.repeats) == ("random", 1, False)
    assert (config.measure.denominator, config.submission.file) == ("capped", "results.txt")
    assert config.section(Knn, "sources", "item_knn").neighbours == 100


@pytest.mark.parametrize(
    ("extra", "line", "words"),
    [
        ('tiem = "t"', 6, "unknown key `interactions.tiem`. Did you mean `time`?"),
        ("[holdot]", 6, "Did you mean `holdout`?"),
        ('[[items]]\npath = "a"\nid = "i"\n[[items]]\npath = "b"\nid = "i"\ntag = 1', 12, "`tags`"),
        ('[holdout]\nkind = "window"\ndays = 7', 7, "needs `time`"),
        ('[holdout]\nkind = "last"', 7, "ordered = true"),
        ("[holdout]\nshare = 0.2\nitems = 2", 8, "`share` already"),
        ("[holdout]\nshare = 20", 7, "less than 1, got 20"),
        ("[holdout]\ndays = 7", 7, "does not use it"),
        ('[holdout]\nkind = "given"', 6, "holdout.path"),
        ('[holdout]\nanswers = ["buy"]', 7, "needs `event`"),
        ("[candidates]\nactive_days = 7", 7, "needs `time`"),
        ('[scoring]\naverage = "mean"', 7, "'users' or 'pooled'"),
        ('[submission]\nlike = "a.csv"\nformat = "long"', 8, "`like` already"),
        ('[submission]\nrow_id = "{session}"', 7, "{user}"),
        ('[targets]\npath = "t.csv"\nuser = "u"\nitem = "i"', 9, "[candidates]"),
        ('encoding = "klingon"', 6, "not an encoding"),
        ('format = "lists"\ntime = "t"', 7, "only users and items"),
        ("ordered = yes", 6, "not valid TOML"),
    ],
)
def test_a_bad_setting_is_named_with_its_line(folder, extra, line, words):
    with pytest.raises(ContestError, match=f"contest.toml, line {line}: ") as error:
        load_config(folder.write("contest.toml", TABLE + extra))
    assert words in str(error.value)


@pytest.mark.parametrize("metric", ["map", "auc@5", "map@0", "map@1000000"])
def test_a_bad_metric(folder, metric):
    with pytest.raises(ContestError, match="line 1: `metric`"):
        load_config(folder.write("contest.toml", TABLE.replace("map@3", metric)))


@pytest.mark.parametrize(
    ("setting", "words"), [("neighbors = 5", "`neighbours`"), ("neighbours = 0", "got 0")]
)
def test_other_modules_sections_get_the_same_errors(folder, setting, words):
    config = load_config(folder.write("contest.toml", f"{TABLE}[sources.item_knn]\n{setting}"))
    with pytest.raises(ContestError, match=f"line 7: .*sources.item_knn.*{words}"):
        config.section(Knn, "sources", "item_knn")


def test_a_missing_input_is_blamed_on_its_line(folder):
    with pytest.raises(ContestError, match=r"line 3: there is no file .*log\.csv"):
        folder.load(TABLE)
