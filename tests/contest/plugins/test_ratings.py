"""Plug-ins and imported predictions in a rating contest."""

import numpy as np
import pandas as pd
import pytest

from algos.ratings import MODELS
from tests.contest.plugins.conftest import Shop, example

CONFIG = """\
metric = "rmse"
interactions = {path = "log.csv", user = "user", item = "item", rating = "stars"}
targets = {path = "test.csv", user = "user", item = "item"}
blend = {method = "anneal", anneal_steps = 20}
""" + "".join(f"[sources.{name}]\nenabled = false\n" for name in MODELS if name != "mean_of_means")


@pytest.fixture
def shop(cli, tmp_path):
    random = np.random.default_rng(0)
    users, items = np.nonzero(random.random((60, 40)) < 0.5)
    stars = np.clip(
        np.round(3 + random.normal(0, 0.5, 40)[items] + random.normal(size=len(users))), 1, 5
    )
    rows = pd.DataFrame({"user": users, "item": items, "stars": stars})
    rows.drop(rows.index[::10]).to_csv(tmp_path / "log.csv", index=False)
    rows[::10].to_csv(tmp_path / "test.csv", index=False, columns=["user", "item"])
    return Shop(tmp_path, cli, {})


def predicted(shop):
    shop.run("run", "mine")
    return pd.read_parquet(shop.folder / "candidates" / "mine.parquet")


def test_the_documented_model_predicts_and_follows_its_file(shop):
    shop.write("contest.toml", CONFIG + '[sources.mine]\nplugin = "mine.py"\nshrink = 0')
    rows = predicted(shop.write("mine.py", example("item_mean.py")))
    means = pd.read_csv(shop.folder / "log.csv", dtype={"item": str}).groupby("item").stars.mean()
    np.testing.assert_allclose(rows.score, rows["item"].map(means), rtol=1e-5)
    assert shop.run("blend")["best_source"] in ("mine", "mean_of_means")
    shop.write("mine.py", "def predict(data, pairs):\n    return [9] * pairs.shape[0]\n")
    assert set(predicted(shop).score) == {5}
    shop.write("mine.py", "def predict(data, pairs):\n    return pairs['rating']\n")
    assert "line 2: [sources.mine] failed in `predict` with KeyError" in shop.refusal("blend")
    shop.write("mine.py", example("together.py"))
    assert "must define `predict(data, pairs)`" in shop.refusal("blend")


@pytest.mark.parametrize("leaks", [False, True])
def test_imported_predictions(shop, leaks):
    shop.write("contest.toml", CONFIG + example("mine.toml")).run("split")
    for folder in (shop.folder / "split").iterdir():
        train = pd.read_parquet(
            (folder.with_name("targets") if leaks else folder) / "train.parquet"
        )
        pairs = pd.read_parquet(folder / "pairs.parquet")
        assert list(pairs) == ["user", "item"]
        means = pairs["item"].map(train.groupby("item").rating.mean())
        known = pairs.merge(train, how="left").rating
        assert known.notna().any() == (leaks and folder.name != "targets")
        pairs.assign(rating=known.fillna(means))[::-1].to_csv(folder / "mine.csv", index=False)
    path = shop.folder / "split/targets/mine.csv"
    np.testing.assert_allclose(predicted(shop).score, pd.read_csv(path).rating[::-1], rtol=1e-6)
    for command in ("run-all", "blend"):
        assert ("saw the hidden rows" in shop.invoke(command, status=2 * leaks).stderr) == leaks
    shop.write("contest.toml", f'allow_leaks = ["mine"]\n{CONFIG}{example("mine.toml")}')
    assert "was made with --seed 0" in shop.refusal("blend", "--seed", 1)
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-2]))
    assert "has no prediction for 2 of the" in shop.refusal("blend")


def test_there_is_no_feature_table(shop):
    assert "no candidates to rank" in shop.write("contest.toml", CONFIG).refusal("features")
