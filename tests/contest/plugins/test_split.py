"""`split`, and the lists that come back."""

import pickle
import shutil
from dataclasses import replace

import cloudpickle
import numpy as np
import pandas as pd
import pytest

from contest.plugins.manifest import RowHasher
from tests.contest.plugins.conftest import CONFIG, Shop, example

MINE = example("mine.toml")


@pytest.fixture(scope="module")
def original(cli, tmp_path_factory):
    shop = Shop.make(tmp_path_factory.mktemp("split"), cli).configure(MINE)
    shop.run("split")
    return shop.run_example("elsewhere.py")


@pytest.fixture
def shop(original, tmp_path):
    return replace(original, folder=shutil.copytree(original.folder, tmp_path / "copy"))


def pairs(table):
    return set(zip(table.iloc[:, 0], table.iloc[:, 1], strict=True))


def rewrite(shop, change, stages="*"):
    for path in (shop.folder / "split").glob(f"{stages}/mine.parquet"):
        change(pd.read_parquet(path)).to_parquet(path)


def listed(shop):
    shop.run("run", "mine")
    return pd.read_parquet(shop.folder / "candidates" / "mine.parquet")


def test_a_folder_holds_all_but_its_answers(original):
    log = pairs(pd.read_csv(original.folder / "log.csv", dtype=str))
    with original.open() as job:
        users, items = np.array(job.contest.user_ids), np.array(job.contest.item_ids)
        for holdout in job.experiment.holdouts:
            train, history, asked = (
                pd.read_parquet(original.folder / "split" / holdout.name / f"{name}.parquet")
                for name in ("train", "history", "users")
            )
            rows, columns = holdout.answers.nonzero()
            answers = set(zip(users[holdout.queries.users[rows]], items[columns], strict=True))
            assert answers and pairs(train) == log - answers
            assert set(asked.user) == {user for user, _ in answers}
            assert pairs(history) == pairs(train[train.user.isin(asked.user)])
    assert pairs(pd.read_parquet(original.folder / "split/targets/train.parquet")) == log


def test_the_documented_lists_are_a_source_and_honest(shop):
    given = pd.read_parquet(shop.folder / "split/targets/mine.parquet")
    both = listed(shop).merge(given, on=["user", "item"], how="left")
    assert len(both) > 1000 and (both.score_x == both.score_y).all()
    alone = shop.configure(sources=["popular"]).run("blend")["estimate"]
    result = shop.configure(MINE, sources=["popular"]).run("blend")
    assert result["best_source"] == "mine" and result["estimate"] > alone + 0.1
    assert "mine" in [each["name"] for each in shop.configure(MINE).run("run-all")["sources"]]


def test_negative_scores_and_plain_lists_keep_their_order(shop):
    rewrite(shop, lambda lists: lists.assign(score=-np.arange(len(lists))))
    expected = listed(shop)[["user", "item"]]
    assert len(expected) > 1000
    for path in (shop.folder / "split").glob("*/mine.parquet"):
        lists = pd.read_parquet(path).groupby("user")["item"].agg(",".join)
        path.with_suffix(".txt").write_text("".join(f"{u}:{own}\n" for u, own in lists.items()))
        path.unlink()
    pd.testing.assert_frame_equal(listed(shop)[["user", "item"]], expected)


@pytest.mark.parametrize(("drops_seen", "words"), [(False, "best built-in"), (True, "hold 0 ans")])
def test_a_model_trained_on_everything_is_refused(shop, drops_seen, words):
    everything = "pd.read_parquet('split/targets/train.parquet')"
    code = example("elsewhere.py").replace('pd.read_parquet(folder / "train.parquet")', everything)
    code = code.replace(".size().rename", ".size().pow(0.1).rename")
    shop.run_code(code)
    if drops_seen:
        log = pairs(pd.read_csv(shop.folder / "log.csv", dtype=str))
        rewrite(shop, lambda lists: lists[~lists.set_index(["user", "item"]).index.isin(log)])
    note = shop.refusal("blend")
    assert "`mine` for holdout-1 look as if they saw the hidden rows" in note and words in note
    assert words in shop.refusal("run-all") and not (shop.folder / "results.txt").exists()
    assert shop.configure(MINE, base=f'allow_leaks = ["mine"]\n{CONFIG}').run("blend")["estimate"]


def test_lists_for_other_holdouts_are_refused(shop):
    assert "was made with --seed 0" in shop.refusal("blend", "--seed", 1)
    assert "Run `contest split --quick`" in shop.refusal("blend", "--quick")
    assert "mine.parquet: was made from an earlier split" in shop.refusal("split", "--seed", 1)
    shop.write("log.csv", (shop.folder / "log.csv").read_text() + "00001,0000\n")
    assert "was made from other data" in shop.refusal("blend")


def test_quick_holdouts_stand_beside_the_others(shop):
    assert "quick-holdout-1/train.parquet" in shop.run("split", "--quick")["rows"]
    assert "holds no mine.parquet" in shop.refusal("blend", "--quick")
    assert shop.run_example("elsewhere.py").run("blend", "--quick")["estimate"] > 0
    assert len(listed(shop))


def test_a_new_column_leaves_the_split_valid(shop):
    before = listed(shop)
    users = "[[users]]" + example("columns.toml").partition("[[users]]")[2]
    pd.testing.assert_frame_equal(listed(shop.configure(users + MINE)), before)


def test_missing_and_misplaced_files_are_named(shop):
    split = shop.folder / "split"
    (split / "targets/mine.parquet").rename(split / "kept")
    assert "targets: holds no mine.parquet" in shop.refusal("blend")
    shutil.copy(split / "holdout-1/mine.parquet", split / "targets")
    assert "mine.parquet: is for other users" in shop.refusal("run", "mine")
    (split / "kept").replace(split / "targets/mine.parquet")
    rewrite(shop, lambda lists: lists.astype({"item": int}), "targets")
    assert "is no item of the contest" in shop.refusal("run", "mine")
    shutil.rmtree(split)
    assert "holds no split for holdout-1" in shop.refusal("blend")


def test_lists_travel_without_their_files(shop):
    with shop.open() as job:
        configured, train = job.experiment.sources["mine"], job.experiment.targets.training_set()
        shipped, expected = cloudpickle.dumps(configured), configured.fit(train)["lists"]
    shutil.rmtree(shop.folder / "split")
    assert b"Contest" not in shipped
    assert expected.nnz and not (pickle.loads(shipped).fit(train)["lists"] != expected).nnz


def test_a_window_exports_only_the_past_with_its_columns(cli, tmp_path):
    shop = Shop.make(tmp_path, cli)
    log = pd.read_csv(tmp_path / "log.csv", dtype=str)
    log["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(log.index * 7 % 20, "D")
    log["how"] = np.where(log.index % 2, "buy", "view")
    log.loc[:1, "customer"] = ""
    log.to_csv(tmp_path / "log.csv", index=False)
    base = CONFIG.replace('"product"', '"product"\ntime = "day"\nevent = "how"')
    shop.configure('[holdout]\nkind = "window"\ndays = 5', base).run("split")
    train = pd.read_parquet(tmp_path / "split/holdout-1/train.parquet")
    past = log[log.day <= "2020-01-15"]
    assert pd.to_datetime(train.time.max(), unit="s") == past.day.max()
    assert train.event.value_counts().to_dict() == past.how.value_counts().to_dict()
    assert set(train.user) - set(past.customer) == {"(anonymous 0)", "(anonymous 1)"}


def test_rows_hash_alike_under_another_numbering_of_many_ids(cli, tmp_path):
    shop = Shop.make(tmp_path, cli, n_users=30)
    many = "product\n" + "".join(f"{item:04}\n" for item in range(5000))

    def rows():
        with shop.open() as job:
            events = job.contest.dataset.events
            return events.item.tolist(), RowHasher.of(job.contest)(events)

    before = rows()
    shop.write("many.csv", many).configure('[[items]]\npath = "many.csv"\nid = "product"')
    after = rows()
    assert before[0] != after[0] and before[1] == after[1]
