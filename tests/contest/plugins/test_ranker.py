"""`features`, and the scores that come back."""

import json

import numpy as np
import pandas as pd
import pytest

from contest.errors import ContestError
from contest.pipeline.ranking.outside_scores import outside_scores
from submissions.errors import FileError
from tests.contest.plugins.conftest import Notes, Shop, example

IDS = ["fold", "user", "item"]


@pytest.fixture(scope="module")
def shop(cli, tmp_path_factory):
    shop = Shop.make(tmp_path_factory.mktemp("ranker"), cli)
    shop.run("features", "--output", shop.folder / "features")
    return shop


@pytest.fixture(scope="module")
def table(shop):
    return pd.read_parquet(shop.folder / "features")


@pytest.fixture
def scores(table):
    rows = table[table.judged | (table.fold == 0)].reset_index(drop=True)
    return rows[IDS].assign(score=rows["item_knn__score"].astype(float) - 5)


def applied(shop, scores, name="scores.parquet", **options):
    path, notes = shop.folder / name, Notes()
    scores.to_parquet(path) if name.endswith("parquet") else scores.to_csv(path, sep=";")
    with shop.open(notes, **options) as job:
        blend, lists = outside_scores(job, path)
        return np.array(job.contest.item_ids)[lists], blend.validations, notes.notes


def test_labels_are_hidden_purchases_and_users_keep_to_one_side(shop, table):
    log = pd.read_csv(shop.folder / "log.csv", dtype=str)
    bought = table.set_index(["user", "item"]).index.isin(list(log.itertuples(index=False)))
    assert (bought == (table.label == 1)).all()
    held_out = table[table.fold > 0]
    assert held_out.fold.nunique() > 1
    assert held_out.groupby("user").judged.nunique().max() == 1
    assert set(table[table.fold == 0].user) == set(shop.key)
    assert table[table.fold == 0].label.isna().all()
    manifest = json.loads((shop.folder / "features" / "_features.json").read_text())
    assert manifest["features"] == list(table.filter(like="__")) == list(table)[5:]
    assert table.filter(like="__").min().min() > -1e9


def test_thinning_keeps_every_answer_and_its_features(shop):
    shop.run("features", "--output", shop.folder / "thin", "--negatives", 0.25, "--threads", 1)
    whole, thin = (pd.read_parquet(shop.folder / n / "train.parquet") for n in ("features", "thin"))
    assert (thin.label == 0).sum() / (whole.label == 0).sum() == pytest.approx(0.25, abs=0.02)
    answers = (each[each.label == 1].reset_index(drop=True) for each in (whole, thin))
    pd.testing.assert_frame_equal(*answers)


def test_an_export_replaces_only_an_earlier_one(shop):
    (shop.folder / "mine").mkdir()
    shop.write("mine/train.parquet", "precious")
    assert "not from an earlier" in shop.refusal("features", "--output", shop.folder / "mine")
    assert (shop.folder / "mine" / "train.parquet").read_text() == "precious"


def test_lists_and_verdicts_follow_the_scores(shop, table, scores):
    lists, validations, notes = applied(shop, scores)
    best = scores.sort_values("score", ascending=False, kind="stable").groupby(["fold", "user"])
    best = best.head(5).merge(table[[*IDS, "label"]])
    expected = best[best.fold == 0].groupby("user")["item"].agg(list)
    assert lists.tolist() == expected[list(shop.key)].tolist()
    assert sum(each.numerators.sum() for each in validations.values()) == best.label.sum() > 0
    assert (
        sum(each.ceilings.sum() for each in validations.values()) == table[table.judged].label.sum()
    )
    assert not notes


def test_order_format_scale_and_training_rows_make_no_difference(shop, table, scores):
    everything = table[IDS].assign(score=table["item_knn__score"].astype(float) * 1024)
    shuffled = everything.sample(frac=1, random_state=0).rename(columns=str.title)
    assert (applied(shop, shuffled, "scores.csv")[0] == applied(shop, scores)[0]).all()


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda s: s[s.fold > 0], r"no score for user '\d+' with item '\d+' in fold 0"),
        (lambda s: s.iloc[1:], r"no score for .* in fold 1 \(a judged user\)"),
        (lambda s: pd.concat([s, s.iloc[:1]]), "comes twice in fold 1"),
        (lambda s: s.assign(user=s.user.astype(int)), "row 1: user .* is no row of fold 1"),
        (lambda s: s.assign(fold=s.fold + 40), "row 1: there is no fold 41"),
        (lambda s: s.assign(score=s.score.mask(s.index == 2)), "row 3: score .* not a number"),
        (lambda s: s.assign(score=np.inf), "row 1: score 'inf' is not a finite number"),
        (lambda s: s.drop(columns="fold"), "no column named 'fold'"),
        (lambda s: s.rename(columns={"score": "label"}), "needs a header .* `score`"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(shop, scores, spoil, words):
    with pytest.raises((ContestError, FileError), match=words):
        applied(shop, spoil(scores))


def test_an_item_that_is_no_candidate_is_refused(shop, scores):
    last = scores[(scores.fold == 0) & (scores.user == scores.user.iloc[-1])]
    extra = last.iloc[:1].assign(item=min(set(scores["item"]) - set(last["item"])))
    with pytest.raises(ContestError, match=f"row {len(scores) + 1}: .* is no row of fold 0"):
        applied(shop, pd.concat([scores, extra]))


def test_a_table_from_another_seed_is_named(shop, scores):
    with pytest.raises(ContestError, match="exported with --seed 0"):
        applied(shop, scores, seed=1)


def test_scores_that_know_the_labels_are_refused(shop, table):
    with pytest.raises(ContestError, match="trained on the judged rows"):
        applied(shop, table[IDS].assign(score=table.label.fillna(0)))


def test_the_documented_ranker_gives_a_submission_and_an_honest_estimate(shop):
    shop.run("blend")
    result = shop.run_example("ranker.py").run("blend", "--scores", shop.folder / "scores.parquet")
    low, high = result["interval"]
    assert 0.05 < low < shop.real_score() < high
    both = 'pd.read_parquet("features").query("fold > 0")'
    shop.run_code(example("ranker.py").replace('pd.read_parquet("features/train.parquet")', both))
    command = ("blend", "--scores", shop.folder / "scores.parquet")
    assert "from the stored blend" in shop.refusal(*command)
    config = (shop.folder / "contest.toml").read_text()
    vouched = shop.write("contest.toml", f'allow_leaks = ["scores"]\n{config}').run(*command)
    assert vouched["estimate"] > result["estimate"]
